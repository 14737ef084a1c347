import { installCrds } from '../../clusters/install-crds.ts';
import { addOcmCluster, OCM_CLUSTERS } from '../../clusters/objects.ts';
import { type HubSystem, NO_RECORD, NOT_REPORTED, statusOf, type WithConditions } from './system.ts';

interface ManagedCluster {
  status?: WithConditions & { capacity?: { cpu?: string } };
}

export const ocm: HubSystem = {
  title: 'OCM',

  async seed({ hub, members }) {
    await installCrds(hub.admin, 'ocm');
    await Promise.all(members.map(({ name }) => addOcmCluster(hub.admin, name)));
    return { topLevel: { ocm: {} } };
  },

  async read(member, { hub }) {
    const [record, lease] = await Promise.all([
      hub.admin.find<ManagedCluster>(`${OCM_CLUSTERS}/${member}`),
      hub.admin.find<{ spec?: { renewTime?: string } }>(
        `/apis/coordination.k8s.io/v1/namespaces/${member}/leases/managed-cluster-lease`,
      ),
    ]);
    if (!record) return NO_RECORD;
    const available = statusOf(record.status, 'ManagedClusterConditionAvailable');
    if (!available) return NOT_REPORTED;
    const writtenAt = lease?.spec?.renewTime;
    if (available !== 'True')
      return { text: available === 'False' ? 'Unavailable' : available, tone: 'bad', writtenAt };
    return { text: `Available, ${record.status?.capacity?.cpu ?? 0} CPU`, tone: 'good', writtenAt };
  },
};
