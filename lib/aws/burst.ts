import { Semaphore } from 'es-toolkit';
import { AwsAgent } from './agent.ts';

/** At Lambda's share of a CPU, a shard's fifty handshakes at once would outlast the time limit of each. */
export const CALLS_AT_ONCE = 6;

const bursts = new Map<string, Burst>();

/**
 * The calls to one service that overlap. They take turns on a few connections, which close when the last call leaves:
 * results are cached for minutes, and idle sockets would only pile up.
 */
export class Burst {
  readonly agent = new AwsAgent();
  readonly #turns = new Semaphore(CALLS_AT_ONCE);
  readonly #key: string;
  readonly #clients: { destroy(): void }[] = [];
  #calls = 0;
  #respondedAt = 0;

  private constructor(key: string) {
    this.#key = key;
  }

  static join(key: string): Burst {
    const burst = bursts.get(key) ?? new Burst(key);
    bursts.set(key, burst);
    burst.#calls++;
    return burst;
  }

  /**
   * Gives the milliseconds of the wait in which the service responded to no call. Only those count against a call's time
   * limit: a cold container at Lambda's share of a CPU can take all of it to work through a shard's calls.
   */
  async waitForTurn(): Promise<number> {
    const from = performance.now();
    await this.#turns.acquire();
    return Math.floor(performance.now() - Math.max(from, this.#respondedAt));
  }

  noteResponse(): void {
    this.#respondedAt = performance.now();
  }

  /** Ends a turn. Destroying a client destroys its agent, so that waits for the last call. */
  leave(client: { destroy(): void } | undefined): void {
    this.#turns.release();
    if (client) this.#clients.push(client);
    if (--this.#calls > 0) return;
    bursts.delete(this.#key);
    for (const each of this.#clients) each.destroy();
  }
}
