import { setTimeout as sleep } from 'node:timers/promises';

const MINUTE_MS = 60_000;

export const startOfMinute = (time: Date | number): Date => new Date(Math.floor(Number(time) / MINUTE_MS) * MINUTE_MS);

/**
 * Ticks once a minute until `signal` aborts. A tick plans the minute after its own, so this starts with the two
 * minutes before the present one, which bring the first passes at once; it does so again after the machine has slept.
 */
export async function everyMinute(tick: (minute: Date) => Promise<unknown>, signal: AbortSignal): Promise<void> {
  let next = 0;
  while (!signal.aborted) {
    const present = Number(startOfMinute(Date.now()));
    for (next = Math.max(next, present - 2 * MINUTE_MS); next <= present; next += MINUTE_MS) await tick(new Date(next));
    await sleep(Math.max(0, next - Date.now()), undefined, { signal }).catch(() => {});
  }
}
