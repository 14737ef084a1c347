import { installCrds } from '../../clusters/install-crds.ts';
import { addClusternetCluster, CLUSTERNET_API } from '../../clusters/objects.ts';
import { type HubSystem, NO_RECORD, NOT_REPORTED, statusOf, type WithConditions } from './system.ts';

interface ManagedCluster {
  status?: WithConditions & {
    lastObservedTime?: string;
    nodeStatistics?: Record<string, number>;
    capacity?: { cpu?: string };
  };
}

const namespaceOf = (member: string): string => `clusternet-${member}`;

export const clusternet: HubSystem = {
  title: 'CLUSTERNET',

  async seed({ hub, members }) {
    await installCrds(hub.admin, 'clusternet');
    const perMember: Record<string, object> = {};
    for (const { name } of members) {
      perMember[name] = { clusternet: await addClusternetCluster(hub.admin, name, { namespace: namespaceOf(name) }) };
    }
    return { topLevel: { clusternet: {} }, perMember };
  },

  async read(member, { hub }) {
    const path = `${CLUSTERNET_API}/namespaces/${namespaceOf(member)}/managedclusters/${member}`;
    const record = await hub.admin.find<ManagedCluster>(path);
    if (!record) return NO_RECORD;
    const ready = statusOf(record.status, 'Ready');
    if (!ready) return NOT_REPORTED;
    const { lastObservedTime: writtenAt, nodeStatistics = {}, capacity } = record.status ?? {};
    if (ready !== 'True') return { text: ready === 'False' ? 'Not ready' : ready, tone: 'bad', writtenAt };
    const nodes = Object.values(nodeStatistics).reduce((sum, count) => sum + count, 0);
    const text = `Ready, ${nodeStatistics.readyNodes ?? 0}/${nodes} nodes, ${capacity?.cpu ?? 0} CPU`;
    return { text, tone: 'good', writtenAt };
  },
};
