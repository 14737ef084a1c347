import { randomBytes } from 'node:crypto';

/** Lambda stops invoking once a chain of events has passed through this many invocations. */
export const MAX_HOPS = 16;

export function traceHeader(hops: number): string {
  const root = `1-${Math.floor(Date.now() / 1000).toString(16)}-${randomBytes(12).toString('hex')}`;
  return `Root=${root};Parent=${randomBytes(8).toString('hex')};Sampled=0;Lineage=1:00000000:${hops}`;
}

/** The invocations that led to a call or a message; 0 when it came from outside. */
export function hopsIn(header: string | undefined): number {
  return Number(/Lineage=[^;]*:(\d+)/.exec(header ?? '')?.[1] ?? 0);
}
