import { Failure, messageOf } from '../errors.ts';
import type { Log } from '../log.ts';
import { once } from '../once.ts';
import { AWS_CLIENT_OPTIONS, awsCallOptions } from './aws-calls.ts';
import { variable } from './environment.ts';
import { publishMessage } from './messages.ts';
import { type Queue, sendOrThrow } from './queue.ts';
import type { StateChange } from './state-change.ts';

const PASSING_ENTRY_ERRORS = ['InternalFailure', 'InternalException', 'ThrottlingException'];

export type Bus = (change: StateChange) => Promise<void>;

const eventBridge = once(async () => {
  const { EventBridgeClient, PutEventsCommand } = await import('./eventbridge-sdk.ts');
  return { client: new EventBridgeClient(AWS_CLIENT_OPTIONS), PutEventsCommand };
});

export const eventBridgeBus: Bus = async (change) => {
  const { client, PutEventsCommand } = await eventBridge();
  const entry = {
    EventBusName: variable('FLEETBEAT_EVENT_BUS'),
    Source: 'fleetbeat',
    DetailType: 'Cluster State Changed',
    Detail: JSON.stringify(change),
  };
  const { FailedEntryCount, Entries } = await client.send(new PutEventsCommand({ Entries: [entry] }), awsCallOptions());
  if (FailedEntryCount) {
    const code = Entries?.[0]?.ErrorCode ?? 'InternalFailure';
    throw new Failure(`EventBridge refused the event: ${code}`, { retryable: PASSING_ENTRY_ERRORS.includes(code) });
  }
};

/** To the bus, else to the queue, else to the log. It never throws, since the status has to be written either way. */
export async function publishSomehow(change: StateChange, bus: Bus, queue: Queue, log: Log): Promise<void> {
  try {
    await bus(change);
  } catch (busError) {
    const fields = { change: JSON.stringify(change), busError: messageOf(busError) };
    try {
      await sendOrThrow(queue, [{ message: publishMessage(change) }]);
      log.warn('a change of state waits on the queue, as the bus failed', fields);
    } catch (queueError) {
      log.error('a change of state could not be published', { ...fields, queueError: messageOf(queueError) });
    }
  }
}
