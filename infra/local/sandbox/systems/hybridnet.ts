import {
  addHybridnet,
  addIpInstance,
  addNodeInfo,
  addSubnet,
  addWayBack,
  HYBRIDNET,
  peerSpec,
} from '../../clusters/hybridnet-objects.ts';
import { installCrds } from '../../clusters/install-crds.ts';
import { type HubSystem, NO_RECORD, NOT_REPORTED } from './system.ts';

/** The first member is the hub's peer. */
export const hybridnet: HubSystem = {
  title: 'HYBRIDNET',

  async seed({ hub, members: [peer] }) {
    if (!peer) return { topLevel: {} };
    await Promise.all(
      [hub, peer].map(async ({ admin }, side) => {
        await installCrds(admin, 'hybridnet');
        await addHybridnet(admin, 'Network', 'ov', { type: 'Overlay', netID: 4 });
        await addSubnet(admin, 'pods', `10.${side + 1}.0.0/16`);
      }),
    );
    for (const [index, { metadata }] of (await peer.admin.list('/api/v1/nodes')).entries()) {
      await addNodeInfo(peer.admin, metadata.name, index + 1);
      await addIpInstance(peer.admin, `pod-${index + 1}`, { ip: `10.2.0.${index + 2}/16`, node: metadata.name });
    }
    await addWayBack(peer, hub);
    await addHybridnet(hub.admin, 'RemoteCluster', peer.name, await peerSpec(peer));
    return { topLevel: { hybridnet: {} } };
  },

  async read(member, { hub, members: [peer] }) {
    if (member !== peer?.name) return undefined;
    const [record, vteps] = await Promise.all([
      hub.admin.find<{ status?: { state?: string } }>(`${HYBRIDNET.RemoteCluster}/${member}`),
      hub.admin.list(`${HYBRIDNET.RemoteVtep}?labelSelector=networking.alibaba.com/cluster=${member}`),
    ]);
    if (!record) return NO_RECORD;
    const state = record.status?.state;
    if (!state) return NOT_REPORTED;
    if (state !== 'Ready') return { text: state, tone: 'bad' };
    return { text: `Ready, ${vteps.length} VTEPs`, tone: vteps.length > 0 ? 'good' : 'waiting' };
  },
};
