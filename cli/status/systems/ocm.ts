import { LEASE_NAME } from '../../../functions/report-status/ocm/lease.ts';
import {
  availability,
  isAccepted,
  LEASE_GRACE,
  leaseSeconds,
  ManagedCluster,
} from '../../../functions/report-status/ocm/managed-cluster.ts';
import { Lease } from '../../../lib/kube/kinds.ts';
import { aged, amountsOf, eachMember, type HubView, type Reading, type RecordSystem, verdictOf } from '../reading.ts';

async function readOne(name: string, { hub, config, now }: HubView): Promise<Reading> {
  const record = await hub.get(ManagedCluster, { name });
  if (!record) {
    const fix = 'register the cluster with OCM, or give the member the name that it has there';
    return { health: 'no record', reason: `the hub has no ManagedCluster ${name}`, fix };
  }
  if (!isAccepted(record)) {
    const fix = `set spec.hubAcceptsClient on the ManagedCluster ${name}`;
    return { health: 'unknown', reason: 'the hub has not accepted the cluster', fix };
  }
  const facts = { version: record.status?.version?.kubernetes, ...amountsOf(record.status ?? {}) };
  const lease = await hub.get(Lease, { namespace: name, name: LEASE_NAME });
  if (!lease) {
    const fix = "check the hub's registration controller, which creates it";
    return { health: 'unknown', reason: `the Lease ${name}/${LEASE_NAME} is missing`, fix, ...facts };
  }
  const limitSeconds = LEASE_GRACE * leaseSeconds(record);
  const reading = { ...aged(verdictOf(availability(record)), lease.spec?.renewTime, limitSeconds, now), ...facts };
  if (config.periods.reportSeconds < limitSeconds) return reading;
  return {
    ...reading,
    reason: `a report every ${config.periods.reportSeconds} s cannot keep the Lease alive`,
    fix: `set periods.reportSeconds to ${leaseSeconds(record)} or less`,
  };
}

export const ocm: RecordSystem = {
  name: 'ocm',
  read: (view) => eachMember(view.config.ocm ? view.members : [], ({ name }) => readOne(name, view)),
};
