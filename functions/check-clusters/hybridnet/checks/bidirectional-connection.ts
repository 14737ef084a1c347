import { listRemoteClusters } from '../remote-clusters.ts';
import type { Check } from './check.ts';

export const bidirectionalConnection: Check = {
  type: 'BidirectionalConnection',
  async run({ hub, member }) {
    if ((await listRemoteClusters(member)).some(({ uuid }) => uuid === hub.uuid)) return undefined;
    return `no RemoteCluster on the member has the hub's UUID ${hub.uuid}: create one there, and have it checked too`;
  },
};
