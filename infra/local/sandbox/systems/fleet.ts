import { installCrds } from '../../clusters/install-crds.ts';
import { type HubSystem, NO_RECORD, NOT_REPORTED, statusOf, type WithConditions } from './system.ts';

const LONGEST_PERIOD_SECONDS = 600;

interface InternalMemberCluster {
  spec: { state: string };
  status?: { agentStatus?: (WithConditions & { lastReceivedHeartbeat?: string })[] };
}

const namespaceOf = (member: string): string => `fleet-member-${member}`;
const recordsOf = (member: string): string =>
  `/apis/cluster.kubernetes-fleet.io/v1beta1/namespaces/${namespaceOf(member)}/internalmemberclusters`;

export const fleet: HubSystem = {
  title: 'FLEET',

  async seed({ hub, members }, periodSeconds) {
    await installCrds(hub.admin, 'fleet');
    await Promise.all(members.map(({ admin }) => installCrds(admin, 'fleet-member')));
    for (const { name } of members) {
      await hub.admin.ensureNamespace(namespaceOf(name));
      await hub.admin.create(recordsOf(name), {
        apiVersion: 'cluster.kubernetes-fleet.io/v1beta1',
        kind: 'InternalMemberCluster',
        metadata: { name },
        spec: { state: 'Join', heartbeatPeriodSeconds: Math.min(periodSeconds, LONGEST_PERIOD_SECONDS) },
      });
    }
    return { topLevel: { fleet: {} } };
  },

  async read(member, { hub }) {
    const record = await hub.admin.find<InternalMemberCluster>(`${recordsOf(member)}/${member}`);
    if (!record) return NO_RECORD;
    const agents = record.status?.agentStatus ?? [];
    if (agents.length === 0) return NOT_REPORTED;
    const allSay = (status: string): boolean => agents.every((agent) => statusOf(agent, 'Joined') === status);
    if (record.spec.state === 'Leave') return { text: allSay('False') ? 'Left' : 'Leaving', tone: 'waiting' };
    if (!allSay('True')) return { text: 'Joining', tone: 'waiting' };
    return { text: 'Joined', tone: 'good', writtenAt: agents[0]?.lastReceivedHeartbeat };
  },
};
