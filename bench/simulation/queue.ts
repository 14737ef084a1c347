import type { QueueRecord } from '../../lib/runtime/triggers.ts';
import type { Timer, VirtualClock } from './clock.ts';

const VISIBILITY_SECONDS = 360;
const MAX_RECEIVES = 20;
const BATCH_SIZE = 4;

interface QueuedMessage {
  id: string;
  body: string;
  receives: number;
  /** Brings it back, while it is delayed or in flight. */
  timer?: Timer;
}

/** One function's SQS queue, with the settings that the stack gives it. */
export class MemoryQueue {
  dead = 0;
  readonly #clock: VirtualClock;
  readonly #onReady: () => void;
  readonly #messages = new Map<string, QueuedMessage>();
  readonly #ready = new Set<QueuedMessage>();
  #lastId = 0;

  constructor(clock: VirtualClock, onReady: () => void) {
    this.#clock = clock;
    this.#onReady = onReady;
  }

  get bodies(): string[] {
    return [...this.#messages.values()].map(({ body }) => body);
  }

  send(body: string, delaySeconds: number): void {
    const id = String(++this.#lastId);
    this.#messages.set(id, { id, body, receives: 0 });
    this.hide(id, delaySeconds);
  }

  receive(): QueueRecord[] {
    return [...this.#ready].slice(0, BATCH_SIZE).map((message) => {
      const { id, body } = message;
      this.hide(id, VISIBILITY_SECONDS);
      return {
        messageId: id,
        receiptHandle: id,
        body,
        attributes: { ApproximateReceiveCount: String(++message.receives) },
      };
    });
  }

  hide(id: string, seconds: number): void {
    const message = this.#withdraw(id);
    if (!message) return;
    message.timer = this.#clock.after(seconds * 1000, () => {
      if (message.receives < MAX_RECEIVES) {
        this.#ready.add(message);
        this.#onReady();
      } else {
        this.delete(id);
        this.dead++;
      }
    });
  }

  delete(id: string): void {
    this.#withdraw(id);
    this.#messages.delete(id);
  }

  #withdraw(id: string): QueuedMessage | undefined {
    const message = this.#messages.get(id);
    if (message?.timer) message.timer.run = undefined;
    if (message) this.#ready.delete(message);
    return message;
  }
}
