import { hash } from 'node:crypto';
import * as z from 'zod/mini';

export const stateChangeSchema = z.object({
  cluster: z.string(),
  reconciler: z.string(),
  from: z.string(),
  to: z.string(),
  reason: z.string(),
  message: z.string(),
  id: z.string(),
});

/** The detail of a `Cluster State Changed` event. */
export type StateChange = z.output<typeof stateChangeSchema>;

/**
 * `leaving` identifies the stored state that the change replaces, such as the record's uid and last transition time.
 * Every repeat of one change starts from that same state, and so gets the same id.
 */
export function stateChange(change: Omit<StateChange, 'id'>, leaving: (string | undefined)[]): StateChange {
  const { cluster, reconciler, from, to } = change;
  return { ...change, id: hash('sha256', JSON.stringify([cluster, reconciler, from, to, leaving])).slice(0, 32) };
}
