import { setTimeout as sleep } from 'node:timers/promises';

export const FOREVER = Number.POSITIVE_INFINITY;

/** Ends early, and without an error, when `signal` aborts. */
export function pause(seconds: number, signal?: AbortSignal): Promise<void> {
  return sleep(Math.max(0, seconds) * 1000, undefined, { signal }).catch(() => {});
}

/** Says whether `isMet` came true before the time ran out or `signal` aborted. */
export async function waitFor(isMet: () => boolean, seconds: number, signal?: AbortSignal): Promise<boolean> {
  const deadline = Date.now() + seconds * 1000;
  while (!isMet()) {
    if (Date.now() >= deadline || signal?.aborted) return false;
    await pause(0.2, signal);
  }
  return true;
}

export async function repeat(signal: AbortSignal, restSeconds: () => number, step: () => unknown): Promise<void> {
  for (await pause(restSeconds(), signal); !signal.aborted; await pause(restSeconds(), signal)) await step();
}

export const clock = (at: number): string => new Date(at).toISOString().slice(11, 23);

/** Tries until the longest outage must be over. */
export async function insist(write: () => Promise<unknown>, triesLeft = 300): Promise<void> {
  try {
    await write();
  } catch (error) {
    if (triesLeft === 0) throw error;
    await pause(1);
    await insist(write, triesLeft - 1);
  }
}
