import type { InvocationRecord } from '../../infra/local/runner/lambda.ts';
import {
  type Message,
  parseMessage,
  type ReconcileMessage,
  requestMessage,
  workMessage,
} from '../../lib/runtime/messages.ts';
import { shardOf } from '../../lib/runtime/slots.ts';

/** The SQS event that asks for one pass now. */
export function requestEvent(reconciler: string, key: string): object {
  return eventOf(requestMessage({ reconciler, key }, new Date()));
}

export const statusRequest = (key: string): object => requestEvent('status', key);

/** The reconciler of each function that works on members in shards. */
export const SHARDED = { 'report-status': 'status', 'check-clusters': 'cluster-profile' } as const;
export type ShardedFunction = keyof typeof SHARDED;
export const SHARDED_FUNCTIONS = Object.keys(SHARDED) as ShardedFunction[];

/** The SQS event that the schedule sends a function for one shard, due now. */
export function shardEvent(name: ShardedFunction, shard = 0, shards = 1): object {
  const { reconciler, dueAt, expiresAt, hops } = requestMessage({ reconciler: SHARDED[name], key: '*' }, new Date());
  return eventOf({ version: 2, kind: 'shard', reconciler, shard, shards, dueAt, expiresAt, hops });
}

function eventOf(message: Message): object {
  return { Records: [{ messageId: 'bench', receiptHandle: 'bench', body: JSON.stringify(message) }] };
}

export function messagesOf({ event }: InvocationRecord): Message[] {
  const { Records = [] } = event as { Records?: { body: string }[] };
  return Records.map(({ body }) => parseMessage(body));
}

/** The passes that an invocation was given. A shard stands for one for each of the `members` that it holds. */
export function passesOf(invocation: InvocationRecord, members: string[]): ReconcileMessage[] {
  return messagesOf(invocation).flatMap((message) => {
    if (message.kind === 'reconcile') return [message];
    if (message.kind !== 'shard') return [];
    const { reconciler, shard, shards, dueAt, expiresAt } = message;
    return members
      .filter((key) => shardOf(key, shards) === shard)
      .map((key) => workMessage({ reconciler, key }, Date.parse(dueAt), Date.parse(expiresAt)));
  });
}
