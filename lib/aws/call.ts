import { CredentialsError, codeOf } from '../errors.ts';
import { LocalFaultError } from '../kube/errors.ts';
import { AwsAgent } from './agent.ts';
import { Burst } from './burst.ts';
import { type AwsCredentials, ownCredentials } from './credentials.ts';

const CALL_TIMEOUT_MS = 8000;
const ATTEMPT_LIMITS = { connectionTimeout: 1500, requestTimeout: 3000, throwOnRequestTimeout: true };
/** For the queue and the bus. An event is published before its status write, and must leave time for it. */
const SEND_TIMEOUT_MS = 4000;
const TRANSIENT_ERROR_NAMES = /Throttl|TooManyRequests|RequestLimitExceeded|ExpiredToken/;

export const AWS_CLIENT_OPTIONS = { maxAttempts: 3, requestHandler: { httpsAgent: new AwsAgent() } } as const;

/** The time limit of one call to the queue or the bus, the SDK's own retries included. */
export function awsCallOptions(): { abortSignal: AbortSignal } {
  return { abortSignal: AbortSignal.timeout(SEND_TIMEOUT_MS) };
}

export interface AwsCall {
  /** The service's name, for errors. */
  service: string;
  /** The IAM action, for the fix. */
  action: string;
  /** What the call is about, in words. */
  subject: string;
  region: string | undefined;
  /** Default: the function's own. */
  credentials?: AwsCredentials;
  signal?: AbortSignal;
  /** For a person's slow link: one limit for the whole call, in place of the short ones that suit a function. */
  timeoutMs?: number;
}

interface ClientSettings {
  region?: string;
  credentials: AwsCredentials;
  maxAttempts: number;
  requestHandler: Partial<typeof ATTEMPT_LIMITS> & { httpsAgent: AwsAgent };
}

export function ownRegion(): string | undefined {
  return process.env.AWS_REGION || process.env.AWS_DEFAULT_REGION || undefined;
}

export function regionOfArn(name: string): string | undefined {
  return /^arn:aws[-a-z]*:[a-z]+:([-a-z0-9]+):/.exec(name)?.[1];
}

/**
 * Makes one call with a client of its own. Throws a CredentialsError, whose reason is `AwsNotFound` if the subject does not exist.
 */
export async function callAws<Client extends { config: { region(): Promise<string> }; destroy(): void }, Result>(
  call: AwsCall,
  ServiceClient: new (settings: ClientSettings) => Client,
  send: (client: Client, options: { abortSignal: AbortSignal }) => Promise<Result>,
): Promise<Result> {
  const region = call.region ?? ownRegion();
  const credentials = call.credentials ?? (await ownCredentials());
  const limitMs = call.timeoutMs ?? CALL_TIMEOUT_MS;
  const burst = Burst.join(`${call.service} ${region}`);
  const silentMs = await burst.waitForTurn();
  const timeout = silentMs < limitMs ? AbortSignal.timeout(limitMs - silentMs) : AbortSignal.abort();
  let client: Client | undefined;
  try {
    client = new ServiceClient({
      ...(region && { region }),
      credentials,
      ...AWS_CLIENT_OPTIONS,
      requestHandler: { ...(!call.timeoutMs && ATTEMPT_LIMITS), httpsAgent: burst.agent },
    });
    await client.config.region().catch(() => {
      throw new CredentialsError('NoAwsRegion', `no AWS region is known for ${call.subject}`, 'set AWS_REGION');
    });
    const result = await send(client, { abortSignal: call.signal ? AbortSignal.any([call.signal, timeout]) : timeout });
    burst.noteResponse();
    return result;
  } catch (error) {
    throw error instanceof CredentialsError ? error : classifyAwsError(error, { ...call, region });
  } finally {
    burst.leave(client);
  }
}

/** A fault of the service that a later call may not meet. */
export function unavailable(message: string): CredentialsError {
  return new CredentialsError('AwsUnavailable', message, 'try again', { transient: true });
}

/** AWS's own messages hold request and session ids, and ours must stay the same from one pass to the next. */
function classifyAwsError(cause: unknown, { service, action, subject, region }: AwsCall): CredentialsError {
  const where = region ? `${service} in ${region}` : service;
  const error: Error & { $metadata?: { httpStatusCode?: number } } = cause instanceof Error ? cause : new Error();
  const status = error.$metadata?.httpStatusCode;
  if (status === undefined || status < 300 || codeOf(error) === 'ECONNRESET') {
    const fix =
      cause instanceof LocalFaultError
        ? 'check the proxy that HTTPS_PROXY names, or add the service to NO_PROXY'
        : 'in a VPC, add an endpoint for it or a route to the internet';
    return new CredentialsError('AwsUnreachable', `${where} is unreachable, and is needed for ${subject}`, fix, {
      transient: true,
    });
  }
  if (status >= 500 || status === 429 || TRANSIENT_ERROR_NAMES.test(error.name)) {
    return unavailable(`${where} failed for ${subject} (${error.name})`);
  }
  if (error.name.includes('NotFound')) {
    return new CredentialsError('AwsNotFound', `${subject} was not found by ${where}`, 'check its name and region', {
      cause,
    });
  }
  const fix = `check the AWS credentials in use, and that they may call ${action} on it`;
  return new CredentialsError('AwsRefused', `${where} refused ${subject} (${error.name})`, fix, { cause });
}
