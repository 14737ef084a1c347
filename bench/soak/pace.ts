/** Short periods, so that a quarter of an hour holds hundreds of passes for each key. */
export const PERIODS = { reportSeconds: 3, checkSeconds: 3, mirrorSeconds: 4, syncSeconds: 5 };
export const HEARTBEAT_SECONDS = 3;
export const HEALTH = { confirmProbes: 3, confirmGapSeconds: 1, timeoutSeconds: 2 };
export const RECOVERY_SECONDS = 120;

export interface Pace {
  /** The faults last at least this long, and until each kind has fired. */
  faultSeconds: number;
  hubDownSeconds: number;
  /** The mean time between two faults of one family. */
  restSeconds: number;
  /** Leaves out what is slow: restarts of API servers, cached credentials, and watching on once all is right. */
  isShort: boolean;
}

export const SHORT: Pace = { faultSeconds: 30, hubDownSeconds: 5, restSeconds: 8, isShort: true };

export function paceFor(minutes: number): Pace {
  return { faultSeconds: minutes * 60 - RECOVERY_SECONDS, hubDownSeconds: 120, restSeconds: 25, isShort: false };
}
