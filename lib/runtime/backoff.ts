export const MAX_RETRIES = 15;
const MAX_BACKOFF_SECONDS = 30;

/** The wait before the next try, or undefined when the retries are used up. The first receive counts 1. */
export function backoffSeconds(receiveCount: number): number | undefined {
  return receiveCount > MAX_RETRIES ? undefined : Math.min(2 ** (receiveCount - 1), MAX_BACKOFF_SECONDS);
}
