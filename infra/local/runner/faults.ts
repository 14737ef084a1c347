import type { AwsCall } from './aws-call.ts';

/** These act on each message or event of a call. The others act on the call as a whole. */
const PER_ENTRY = ['reject-entry', 'double-message', 'delay-message'] as const;

export interface Fault {
  /** `error` is a 500. `lose-reply` carries the call out, then resets the connection. */
  kind: 'error' | 'throttle' | 'reset' | 'hang' | 'lose-reply' | (typeof PER_ENTRY)[number];
  /** An action such as `sqs:SendMessageBatch`, or its start, such as `sqs:` or `sqs:SendMessage`. */
  action?: string;
  function?: string;
  /** Gets the entry for a fault that acts on entries, else the call's input. */
  when?: (input: Record<string, unknown>) => boolean;
  /** How many calls or entries it hits; all, by default. The SDK tries a call three times. */
  times?: number;
  /** For `delay-message`. */
  seconds?: number;
}

export class Faults {
  readonly #remaining = new Map<Fault, number>();

  /** Gives the function that ends the fault. */
  add(fault: Fault): () => void {
    this.#remaining.set(fault, fault.times ?? Number.POSITIVE_INFINITY);
    return () => void this.#remaining.delete(fault);
  }

  /** The fault, if any, that hits this call, or this entry of it. */
  take(call: AwsCall, entry?: object): Fault | undefined {
    for (const [fault, remaining] of this.#remaining) {
      const hits =
        remaining > 0 &&
        PER_ENTRY.some((kind) => kind === fault.kind) === (entry !== undefined) &&
        call.action.startsWith(fault.action ?? '') &&
        (fault.function ?? call.function) === call.function &&
        (fault.when?.({ ...(entry ?? call.input) }) ?? true);
      if (!hits) continue;
      this.#remaining.set(fault, remaining - 1);
      return fault;
    }
    return undefined;
  }
}
