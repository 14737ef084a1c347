import { once } from '../../../lib/once.ts';
import type { Report } from '../../../lib/runtime/reconciler.ts';
import { wholeSeconds } from '../../../lib/time.ts';
import { afterBeat, isBeatDue } from './agent-status.ts';
import type { MemberPass } from './member-pass.ts';
import type { InternalMemberCluster } from './record.ts';

const STORED: Report = { outcome: 'unchanged', detail: 'this beat is stored already' };

/** The beat of one pass. It can be tried again after a 409, and probes the member only once. */
export function beatOf({
  member,
  record,
  settings,
  context,
}: MemberPass): (read: InternalMemberCluster) => Promise<Report> {
  const { fleet } = context;
  const timeoutMs = fleet.config.health.timeoutSeconds * 1000;
  const readiness = once(() => fleet.connect(member, context).probe('/readyz', timeoutMs));
  return async (read) => {
    if (!isBeatDue(read, settings.agentTypes, context.dueAt, context.now())) return STORED;
    const answer = await readiness();
    if (answer.status !== 200) {
      const cause = answer.answered ? `/readyz answered ${answer.status}` : `no answer (${answer.symptom})`;
      return { outcome: 'skipped', detail: `no heartbeat, since the member is not ready: ${cause}` };
    }
    const now = context.now();
    return (await record.writeAgents(read, afterBeat(read, settings.agentTypes, now)))
      ? { outcome: 'updated', detail: `heartbeat at ${wholeSeconds(now)} for ${settings.agentTypes.join(', ')}` }
      : STORED;
  };
}
