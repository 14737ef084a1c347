import { isRetryable } from '../errors.ts';
import type { Invocation } from './invocation.ts';
import { requestMessage } from './messages.ts';
import { type Queue, sendOrThrow } from './queue.ts';
import { failure, type Result, type Run, resultOf } from './results.ts';
import { select } from './selection.ts';

/** A bus request enqueues its cluster, or all of them, at once. */
export async function handleRequest<Deps>(
  invocation: Invocation<Deps>,
  queue: Queue,
  cluster: string | undefined,
): Promise<Run> {
  const { stages, problems } = await select(invocation, cluster, false);
  const work = stages.flatMap(({ reconciler, keys }) => keys.map((key) => ({ reconciler: reconciler.name, key })));
  await sendOrThrow(
    queue,
    work.map((each) => ({ message: requestMessage(each, invocation.now()) })),
  );
  for (const problem of problems) invocation.account(problem, [failure(problem.error)]);
  // With nothing enqueued, an error makes Lambda deliver the request again.
  const passing = problems.find(({ error }) => isRetryable(error));
  if (passing && work.length === 0) throw passing.error;

  const results: Result[] = [
    ...problems.map((problem) => resultOf(failure(problem.error), problem, false)),
    ...work.map((each) => resultOf({ outcome: 'deferred', afterSeconds: 0, detail: 'enqueued' }, each, false)),
  ];
  return { function: invocation.definition.name, dryRun: false, results };
}
