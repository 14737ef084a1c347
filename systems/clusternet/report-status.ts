import { errorText, PartialErrors, TerminalError } from '../../lib/errors.ts';
import { UNCONFIRMED } from '../../lib/health/check.ts';
import { statusOf } from '../../lib/health/evidence.ts';
import { checkMember, ifSoon } from '../../lib/health/members.ts';
import type { PendingVerdict } from '../../lib/health/store.ts';
import { isBeatStored } from '../../lib/kube/conditions.ts';
import { hasCode } from '../../lib/kube/errors.ts';
import type { NodeSummary } from '../../lib/kube/node-summary.ts';
import { type Patched, patchStatus } from '../../lib/kube/status.ts';
import type { Report } from '../../lib/runtime/reconciler.ts';
import { listed } from '../../lib/text.ts';
import type { Observation, StatusWriter } from '../system.ts';
import { type ClusternetPass, healthStore, openRecord, putStatus, statusSettings } from './health.ts';
import { type ClusternetInventory, readInventory } from './inventory.ts';
import { labelChanges, ownedInventory, withHeartbeat, withInventory } from './status.ts';
import { type ClusternetSettings, ManagedCluster, readiness, type StatusSettings } from './types.ts';

export const statusWriter: StatusWriter<ClusternetSettings> = {
  nodeLabelPrefixes: ({ labelPrefixes }) => labelPrefixes,

  async open(member, pass) {
    const record = await openRecord(member, pass);
    // A check's first verdict brings a heartbeat too, but no inventory.
    if (record.status?.nodeStatistics && isBeatStored(record.status.lastObservedTime, pass.dueAt, pass.now())) {
      return async () => ({ outcome: 'unchanged', detail: 'the heartbeat of this slot is already stored' });
    }
    return (observation) => report(record, observation, statusSettings(member, pass), pass);
  },
};

async function report(
  record: ManagedCluster,
  observation: Observation,
  settings: StatusSettings,
  pass: ClusternetPass,
): Promise<Report> {
  const { hub, now } = pass;
  const readErrors = new PartialErrors();
  let relabelled: string[] = [];
  let labelError: unknown;

  /** A write to /status ignores labels, so they need a request of their own. */
  async function relabel(latest: ManagedCluster, nodes: NodeSummary | undefined): Promise<ManagedCluster> {
    const labels = nodes ? labelChanges(latest.metadata.labels ?? {}, nodes.workers, settings) : {};
    [relabelled, labelError] = [Object.keys(labels), undefined];
    if (relabelled.length === 0) return latest;
    return hub.patch(ManagedCluster, latest, { metadata: { labels } }).catch((error: unknown) => {
      if (hasCode(error, 409)) throw error;
      labelError = error;
      return latest;
    });
  }

  /** The heartbeat goes with the inventory if that comes soon, and else ahead of it. */
  async function write({ evidence, patch }: PendingVerdict<ManagedCluster>): Promise<Patched<ManagedCluster>> {
    const mayAnswer = evidence.reason !== 'Unreachable' && statusOf(evidence) !== 'Unknown';
    const reading = mayAnswer
      ? observation
          .turn(evidence.kind === 'ready' ? 'ready' : 'notReady')
          .then(() => readInventory(observation, settings, readErrors))
      : Promise.resolve<ClusternetInventory>({});
    const inventory = await ifSoon(reading);
    const beat = { serverUrl: (await observation.client.address()).server, observedAt: now() };
    const first = await patch({
      owned: (cluster) => ({ ...cluster.status, conditions: readiness(cluster) }),
      next: ({ status = {} }) => withHeartbeat(inventory ? withInventory(status, inventory) : status, beat, settings),
      write: async (latest, status) => putStatus(hub, await relabel(latest, inventory?.nodes), status),
    });
    if (inventory) return first;

    const late = await reading;
    const { object, changed } = await patchStatus({ hub, kind: ManagedCluster, before: first.object }, [
      {
        owned: ownedInventory,
        next: ({ status = {} }) => withInventory(status, late),
        async write(latest, status, isChanged) {
          const labelled = await relabel(latest, late.nodes);
          return isChanged ? putStatus(hub, labelled, status) : labelled;
        },
      },
    ]);
    return { object, changed: [...first.changed, ...changed] };
  }

  const { health, evidence, changed } = await checkMember(observation, { ...healthStore(pass), write }, record, pass);
  const summary = !health ? UNCONFIRMED : health.status === 'True' ? 'ready' : `not ready (${evidence.message})`;
  const fields = record.status?.lastObservedTime
    ? [...new Set([...changed, 'lastObservedTime'])]
    : ['the whole status'];
  const labels = labelError ? errorText(labelError) : relabelled.length > 0 && `labels ${listed(relabelled)}`;
  const done = [summary, listed(fields), labels].filter(Boolean).join('; ');
  const detail = readErrors.textAfter(done);
  // The heartbeat is stored, so nothing here is retried: the next slot reads and labels again.
  if (labelError || readErrors.needsAttention) throw new TerminalError('ReportIncomplete', detail);
  const isOnlyHeartbeat = !labels && fields.every((field) => field === 'lastObservedTime');
  const isRoutine = isOnlyHeartbeat && health?.status === 'True' && detail === done;
  return { outcome: 'updated', detail, ...(isRoutine && { isRoutine }) };
}
