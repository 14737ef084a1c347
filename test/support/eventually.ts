import { vi } from 'vitest';

/** Repeats `check` until it stops throwing, and returns its value. When time is up, its last error is thrown. */
export function eventually<T>(check: () => T | Promise<T>, timeoutMs = 45_000): Promise<T> {
  return vi.waitFor(check, { timeout: timeoutMs, interval: 100 });
}
