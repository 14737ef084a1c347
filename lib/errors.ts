interface FailureOptions extends ErrorOptions {
  retryable?: boolean;
}

/** An error whose message is safe to show: it names the cause and quotes no credential. */
export class Failure extends Error {
  /** False when trying again cannot help, so the queue reports it once. */
  readonly retryable: boolean;

  constructor(message: string, { retryable = true, ...options }: FailureOptions = {}) {
    super(message, options);
    this.retryable = retryable;
  }
}

export class TerminalError extends Failure {
  override name = 'TerminalError';

  constructor(message: string, options?: ErrorOptions) {
    super(message, { ...options, retryable: false });
  }
}

/** The configuration file or a variable is wrong. */
export class ConfigError extends TerminalError {
  override name = 'ConfigError';
}

/** An event, a message or a command line is wrong. */
export class InputError extends TerminalError {
  override name = 'InputError';
}

/** Credentials that cannot be loaded or are refused, or a server that does not verify. Never the member's fault. */
export class CredentialsError extends Failure {
  override name = 'CredentialsError';

  constructor(message: string, options?: FailureOptions) {
    super(message, { retryable: false, ...options });
  }
}

/** The time for the whole pass ran out, which says nothing about any cluster. */
export class DeadlineError extends Failure {
  override name = 'DeadlineError';
}

export function isRetryable(error: unknown): boolean {
  return !(error instanceof Failure) || error.retryable;
}

export function messageOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  // A connection tried on several addresses fails with an empty message and a code.
  return error.message || codeOf(error) || error.name;
}

export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && 'code' in error && typeof error.code === 'string' ? error.code : undefined;
}
