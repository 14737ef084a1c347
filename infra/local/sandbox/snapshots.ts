import { setTimeout as sleep } from 'node:timers/promises';
import type { Sandbox, Snapshot } from './sandbox.ts';

const REFRESH_MS = 1000;

/** A fresh look at the sandbox every second. It ends as soon as `signal` aborts, even if the hub hangs. */
export async function* snapshots(sandbox: Sandbox, signal: AbortSignal): AsyncGenerator<Snapshot> {
  while (!signal.aborted) {
    const { promise, resolve, reject } = Promise.withResolvers<Snapshot | undefined>();
    const abandon = (): void => resolve(undefined);
    signal.addEventListener('abort', abandon);
    sandbox.snapshot().then(resolve, reject);
    const snapshot = await promise;
    signal.removeEventListener('abort', abandon);
    if (snapshot) yield snapshot;
    await sleep(REFRESH_MS, undefined, { signal }).catch(() => {});
  }
}
