import { DeadlineError, isRetryable, messageOf } from '../errors.ts';
import type { Log } from '../log.ts';
import { printable, shortened } from '../text.ts';
import type { Report, Work } from './reconciler.ts';

const MAX_DETAIL_LENGTH = 8000;

export type Outcome = Report['outcome'];

export interface Result extends Work {
  outcome: Outcome;
  detail: string;
}

export interface Run {
  function: string;
  dryRun: boolean;
  results: Result[];
}

export function failure(error: unknown): Report {
  return {
    outcome: 'failed',
    detail: messageOf(error),
    retryable: isRetryable(error),
    outOfTime: error instanceof DeadlineError,
  };
}

export function resultOf(report: Report, work: Work, dryRun: boolean): Result {
  const { reconciler = work.reconciler, key = work.key, outcome } = report;
  const would = dryRun && ['created', 'updated', 'deleted'].includes(outcome) ? `would be ${outcome}: ` : '';
  const detail = shortened(printable(would + report.detail), MAX_DETAIL_LENGTH);
  return { reconciler, key: printable(key), outcome, detail };
}

export function logResult(log: Log, { outcome, ...fields }: Result): void {
  // Nearly every pass is unchanged, and logs are billed by the byte.
  const level = outcome === 'failed' ? 'error' : outcome === 'unchanged' ? 'debug' : 'info';
  log[level](outcome, { ...fields, outcome });
}
