import { SkipError, TerminalError } from '../../lib/errors.ts';
import { type ProbeEvidence, probeOf } from '../../lib/health/evidence.ts';
import { ifSoon } from '../../lib/health/members.ts';
import { conditionUpdate, type Health, type PendingVerdict, storedCondition } from '../../lib/health/store.ts';
import { isBeatStored } from '../../lib/kube/conditions.ts';
import { recordEvent } from '../../lib/kube/events.ts';
import { Lease } from '../../lib/kube/kinds.ts';
import { type Patched, patchStatus, retryOnConflict, type StatusUpdate } from '../../lib/kube/status.ts';
import type { Member, SystemPass } from '../../lib/members/fleet.ts';
import { microseconds } from '../../lib/time.ts';
import type { CheckedStore } from '../system.ts';
import { availabilityOf, type OcmInventory, ownedInventory, withInventory } from './status.ts';
import {
  AVAILABLE,
  availability,
  isAccepted,
  isClockOutOfSync,
  LEASE_NAME,
  ManagedCluster,
  type OcmSettings,
} from './types.ts';

const NOT_ACCEPTED = new SkipError('NotAccepted', 'the hub has not accepted the cluster');
const CLOCK_OUT_OF_SYNC = new SkipError('ClockOutOfSync', 'the hub says our clock is out of sync: status not written');

export type OcmPass = SystemPass<OcmSettings>;

/** What a report adds to a check. */
export interface OcmReport {
  readInventory(): Promise<OcmInventory>;
  /** What became of the Lease, for the result. */
  lease?: string | undefined;
}

export async function openRecord({ name }: Member, { hub }: OcmPass): Promise<ManagedCluster> {
  const record = await hub.get(ManagedCluster, { name });
  if (!record) throw new SkipError('NoRecord', `unable to get managed cluster "${name}" from hub: not found`);
  if (!isAccepted(record)) throw NOT_ACCEPTED;
  return record;
}

/** A check renews the Lease only with a change, which the hub would undo over an expired one. A report always does. */
export function healthStore(pass: OcmPass, report?: OcmReport): CheckedStore<ManagedCluster, ProbeEvidence> {
  return {
    name: 'ocm',
    kind: ManagedCluster,
    open: async (member) => ({ record: await openRecord(member, pass), created: false }),
    find: ({ name }, hub) => hub.get(ManagedCluster, { name }),
    probe: probeOf('/livez'),
    stored: storedCondition(AVAILABLE),
    update: ({ response }, time) => conditionUpdate(availabilityOf(response), time),
    write: (pending) => write(pending, pass, report),
  };
}

async function write(
  { record, status, isChange, errors, patch }: PendingVerdict<ManagedCluster>,
  pass: OcmPass,
  report: OcmReport | undefined,
): Promise<Patched<ManagedCluster>> {
  const goesDown = isChange && status === 'False';
  const renew = async (): Promise<void> => {
    const lease = await errors.collect(renewLease(record.metadata.name, pass));
    if (report) report.lease = lease;
  };
  // OCM's agent writes no status while its clock is out of sync. We do write a False, or a dead member would stay up.
  const mayWrite = (cluster: ManagedCluster): boolean => goesDown || !isClockOutOfSync(cluster);
  const inventoryUpdate = (inventory: OcmInventory): StatusUpdate<ManagedCluster> => ({
    owned: (cluster) => ownedInventory(cluster, inventory),
    next(latest) {
      if (!isAccepted(latest)) throw NOT_ACCEPTED;
      if (!mayWrite(latest)) throw CLOCK_OUT_OF_SYNC;
      return withInventory(latest.status ?? {}, inventory, pass.now());
    },
  });

  const reading = report && status === 'True' && mayWrite(record) ? report.readInventory() : undefined;
  // The Lease waits a moment for the inventory too, which may yet show that our credentials are refused.
  const inventory = reading && (await ifSoon(reading));
  if (!goesDown && (report || isChange)) await renew();
  if (!mayWrite(record)) throw CLOCK_OUT_OF_SYNC;
  const first = await patch(inventoryUpdate(inventory ?? {}));
  if (goesDown && !isClockOutOfSync(record)) await renew();
  if (first.changed.length > 0 && !pass.dryRun) await recordWrite(record, availability(first.object), pass);
  if (!reading || inventory) return first;

  const { object, changed } = await patchStatus({ hub: pass.hub, kind: ManagedCluster, before: first.object }, [
    inventoryUpdate(await reading),
  ]);
  return { object, changed: [...first.changed, ...changed] };
}

/** Returns what happened, for the result. Only `renewTime` changes: the hub finds the Lease by its label. */
function renewLease(namespace: string, { hub, signal, dueAt, now, dryRun }: OcmPass): Promise<string> {
  return retryOnConflict(signal, async () => {
    const lease = await hub.get(Lease, { namespace, name: LEASE_NAME });
    if (!lease) {
      throw new TerminalError(
        'NoLease',
        `the Lease ${namespace}/${LEASE_NAME} is missing`,
        "check the hub's registration controller",
      );
    }
    if (isBeatStored(lease.spec?.renewTime, dueAt, now())) return 'lease already renewed';
    // renewTime is the time of writing and not the slot's, since the hub judges our clock by it.
    await hub.update(Lease, { ...lease, spec: { ...lease.spec, renewTime: microseconds(now()) } });
    return dryRun ? 'would renew the lease' : 'lease renewed';
  });
}

/** Leaves the log line and the Event that OCM's agent does, in its words ("apieserver" too): people match on them. */
async function recordWrite(
  before: ManagedCluster,
  health: Health | undefined,
  { hub, log, now }: OcmPass,
): Promise<void> {
  const { name } = before.metadata;
  const stored = availability(before);
  const { status = 'Unknown', message = '' } = health ?? stored ?? {};
  log.info(
    `the status of managed cluster "${name}" has been updated, available condition is "${status}", due to "${message}"`,
    { reason: 'ManagedClusterStatusUpdated' },
  );
  if (!health || status === stored?.status) return;
  const [type, reason, state] =
    status === 'True'
      ? (['Normal', 'Available', ', and it is managed by the hub cluster. Its apieserver is available'] as const)
      : (['Warning', 'Unavailable', '. However, its Kube API server is unavailable'] as const);
  const note = `The ${name} is successfully imported${state}`;
  await recordEvent(hub, ManagedCluster, before, { type, reason, note, namespace: name, time: now() }, log);
}
