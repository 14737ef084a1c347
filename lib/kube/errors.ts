import { Failure } from '../errors.ts';

/** The server gave no HTTP answer, and nothing points to our own side. */
export class NoAnswerError extends Failure {
  override name = 'NoAnswerError';
  /** Short and stable, with no ports or timings, so that repeats compare equal in a status. */
  readonly symptom: string;

  constructor(cluster: string, symptom: string) {
    super(`${cluster} did not answer: ${symptom}`);
    this.symptom = symptom;
  }
}

/** Our own socket, resolver, proxy or CPU failed, which says nothing about the cluster. */
export class LocalFaultError extends Failure {
  override name = 'LocalFaultError';

  constructor(cluster: string, fault: string) {
    super(`could not ask ${cluster}, through a fault on fleetbeat's side: ${fault}`);
  }
}

/** A success status with a body that is not what was asked for. */
export class BadAnswerError extends Failure {
  override name = 'BadAnswerError';
}

export class AnswerTooLargeError extends BadAnswerError {
  override name = 'AnswerTooLargeError';
}

export interface ApiStatus {
  code: number;
  /** The Status object's CamelCase reason, or "". */
  reason: string;
  /** Paths of the fields that were refused, never their values. */
  fields: string[];
}

const PASSING_CLIENT_ERRORS = new Set([408, 409, 410, 429]);

/** The server refused a request. */
export class ApiError extends Failure implements ApiStatus {
  override name = 'ApiError';
  readonly code: number;
  readonly reason: string;
  readonly fields: string[];

  constructor(message: string, { code, reason, fields }: ApiStatus) {
    super(message, { retryable: code >= 500 || PASSING_CLIENT_ERRORS.has(code) });
    this.code = code;
    this.reason = reason;
    this.fields = fields;
  }
}

export function hasCode(error: unknown, ...codes: number[]): error is ApiError {
  return error instanceof ApiError && codes.includes(error.code);
}
