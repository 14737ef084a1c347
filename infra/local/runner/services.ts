import type { AwsCall } from './aws-call.ts';
import { type BusEntry, type BusEvent, eventOfEntry } from './bus.ts';
import type { Faults } from './faults.ts';
import { type OutgoingMessage, type Queues, type Reply, withTrace } from './queues.ts';
import { hopsIn } from './trace.ts';

const MAX_DELAY_SECONDS = 900;
const MAX_ENTRIES = 10;
const BAD_DELAY = `DelaySeconds must be a whole number from 0 to ${MAX_DELAY_SECONDS}`;

export interface Services {
  queues: Queues;
  faults: Faults;
  publish: (bus: string, event: BusEvent, hops: number) => void;
}

export function errorReply(status: number, code: string, message: string): Reply {
  return { status, body: { __type: code, message } };
}

/** Undefined for a service other than SQS and EventBridge. */
export function serve(
  call: AwsCall,
  trace: string | undefined,
  services: Services,
): Promise<Reply> | Reply | undefined {
  if (call.action === 'events:PutEvents') return putEvents(call, trace, services);
  if (call.action === 'sqs:SendMessage') return sendMessage(call, trace, services);
  if (call.action === 'sqs:SendMessageBatch') return sendMessageBatch(call, trace, services);
  return call.action.startsWith('sqs:') ? services.queues.call(call.action.slice(4), call.input) : undefined;
}

/** A single message is sent as a batch of one, so that the same checks and faults apply. */
async function sendMessage(call: AwsCall, trace: string | undefined, services: Services): Promise<Reply> {
  const { QueueUrl, ...message } = call.input;
  const input = { QueueUrl, Entries: [{ ...message, Id: 'only' }] };
  const reply = await sendMessageBatch({ ...call, input }, trace, services);
  const { Successful: [sent] = [], Failed: [failed] = [] } = reply.body as Record<string, Reply['body'][]>;
  if (failed) return errorReply(failed.SenderFault ? 400 : 500, String(failed.Code), String(failed.Message));
  return sent ? { status: 200, body: sent } : reply;
}

async function sendMessageBatch(
  call: AwsCall,
  trace: string | undefined,
  { queues, faults }: Services,
): Promise<Reply> {
  const { QueueUrl, Entries = [] } = call.input as { QueueUrl: string; Entries?: OutgoingMessage[] };
  if (Entries.length === 0 || Entries.length > MAX_ENTRIES) return queues.call('SendMessageBatch', call.input);
  const accepted: OutgoingMessage[] = [];
  const doubles: OutgoingMessage[] = [];
  const Failed: object[] = [];
  for (const entry of Entries) {
    const { Id, DelaySeconds: delay = 0 } = entry;
    const fault = faults.take(call, entry);
    if (!Number.isInteger(delay) || delay < 0 || delay > MAX_DELAY_SECONDS) {
      Failed.push({ Id, SenderFault: true, Code: 'InvalidParameterValue', Message: BAD_DELAY });
    } else if (fault?.kind === 'reject-entry') {
      Failed.push({ Id, SenderFault: false, Code: 'InternalError', Message: 'Injected fault' });
    } else {
      const message = withTrace({ ...entry, DelaySeconds: delay + (fault?.seconds ?? 0) }, trace);
      accepted.push(message);
      if (fault?.kind === 'double-message') doubles.push(message);
    }
  }
  if (accepted.length === 0) return { status: 200, body: { Successful: [], Failed } };
  const reply = await queues.call('SendMessageBatch', { QueueUrl, Entries: accepted });
  if (reply.status !== 200) return reply;
  if (doubles.length > 0) await queues.call('SendMessageBatch', { QueueUrl, Entries: doubles });
  return { status: 200, body: { ...reply.body, Failed: Failed.concat(reply.body.Failed as object[]) } };
}

function putEvents(call: AwsCall, trace: string | undefined, { faults, publish }: Services): Reply {
  const { Entries = [] } = call.input as { Entries?: BusEntry[] };
  if (Entries.length === 0 || Entries.length > MAX_ENTRIES) {
    return errorReply(400, 'ValidationException', `PutEvents takes 1 to ${MAX_ENTRIES} entries`);
  }
  const results = Entries.map((entry) => {
    const event = eventOfEntry(entry, call.region);
    if (!event) return { ErrorCode: 'MalformedDetail', ErrorMessage: 'Needs Source, DetailType and a JSON Detail' };
    if (faults.take(call, entry)?.kind === 'reject-entry') {
      return { ErrorCode: 'InternalFailure', ErrorMessage: 'Injected fault' };
    }
    publish(entry.EventBusName?.replace(/^arn:.*:event-bus\//, '') ?? 'default', event, hopsIn(trace));
    return { EventId: event.id };
  });
  return { status: 200, body: { Entries: results, FailedEntryCount: results.filter((r) => r.ErrorCode).length } };
}
