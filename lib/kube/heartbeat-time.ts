/** Two containers' clocks may differ by this much before a stored time counts as lying in the future. */
const CLOCK_TOLERANCE_MS = 1000;

/** Whether a stored heartbeat already serves the slot `dueAt`. One from the future does not, or it would never age. */
export function isBeatStored(stored: string | null | undefined, dueAt: Date, now: Date): boolean {
  const time = Date.parse(stored ?? '');
  return time >= dueAt.getTime() && time <= now.getTime() + CLOCK_TOLERANCE_MS;
}
