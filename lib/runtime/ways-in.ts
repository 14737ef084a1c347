import type { Context, SQSBatchResponse } from 'aws-lambda';
import { sooner } from '../time.ts';
import { handleBatch } from './batch.ts';
import { eventBridgeBus as bus, publishSomehow } from './bus.ts';
import { parseEvent } from './events.ts';
import { Invocation, type Open } from './invocation.ts';
import { runNow } from './manual.ts';
import { handleTick, type TickAnswer } from './plan.ts';
import { sqsQueue as queue } from './queue.ts';
import type { FunctionDefinition } from './reconciler.ts';
import { handleRequest } from './request.ts';
import { type Run, withinAnswerLimit } from './results.ts';
import { lambdaLog as log, lambdaMetric as metric } from './telemetry.ts';

/** Work ends this long before Lambda's timeout, which leaves time to talk to the queue and to answer. */
const WRAP_UP_MS = 9000;

export type Answer = TickAnswer | SQSBatchResponse | Run;

/** The Lambda handler of a function: a schedule tick, an SQS batch, a manual run or a bus request. */
export function fourWaysIn<Deps>(
  definition: FunctionDefinition<Deps>,
  open: Open<Deps>,
): (event: unknown, context: Context) => Promise<Answer> {
  return async (event, context) => {
    const input = parseEvent(event, definition.name, definition.acceptsForce ?? false);
    const invocation = new Invocation({
      definition,
      open,
      log,
      metric,
      publish: (change) => publishSomehow(change, bus, queue, log),
      endsAt: sooner(new Date(Date.now() + context.getRemainingTimeInMillis()), WRAP_UP_MS),
    });
    switch (input.way) {
      case 'tick':
        return handleTick(invocation, queue, input.time);
      case 'batch':
        return handleBatch({ invocation, queue, bus }, input.records);
      case 'manual':
        return withinAnswerLimit(await runNow(invocation, input.request, queue));
      case 'bus':
        return handleRequest(invocation, queue, input.cluster);
    }
  };
}
