import { CredentialsError, codeOf, Failure, messageOf } from '../errors.ts';
import { LocalFaultError, NoAnswerError } from './errors.ts';

const MEMBER_SYMPTOMS: Record<string, string> = {
  ECONNREFUSED: 'connection refused',
  ECONNRESET: 'connection reset',
  EPIPE: 'connection reset',
  ETIMEDOUT: 'timeout',
  EHOSTUNREACH: 'host unreachable',
  EHOSTDOWN: 'host unreachable',
  // A deleted cluster looks like this. A resolver that fails gives EAI_AGAIN instead.
  ENOTFOUND: 'no such host',
};

const REFUSED_CLIENT_CERTIFICATE = /alert.*(certificate|unknown.ca|access.denied|decrypt.error|handshake.failure)/i;
const UNVERIFIED_SERVER = /CERT|UNABLE_TO_|INVALID_CA|INVALID_PURPOSE|HOSTNAME_MISMATCH|PATH_LENGTH_EXCEEDED/;
const NOT_TLS = /wrong.version.number|packet.length.too.long/i;

/** Decides whose fault a socket error is. Only known symptoms count against the cluster; the rest are ours. */
export function blame(cluster: string, error: unknown): Failure {
  if (error instanceof Failure) return error;
  if (error instanceof AggregateError && error.errors.length > 0) {
    // One address each. A machine with no IPv6 route fails locally on those, and the others still count.
    const failures = error.errors.map((each: unknown) => blame(cluster, each));
    return failures.find((failure) => failure instanceof NoAnswerError) ?? blame(cluster, error.errors[0]);
  }
  const code = codeOf(error) ?? 'unknown error';
  const symptom = MEMBER_SYMPTOMS[code];
  if (symptom) return new NoAnswerError(cluster, symptom);
  if (code.startsWith('HPE_')) return new NoAnswerError(cluster, 'malformed HTTP response');

  const tlsText = code === 'EPROTO' ? messageOf(error) : code;
  if (NOT_TLS.test(tlsText)) return new NoAnswerError(cluster, 'malformed TLS response');
  if (REFUSED_CLIENT_CERTIFICATE.test(tlsText)) {
    return new CredentialsError(`${cluster} refused the TLS handshake: use a client certificate that it trusts`);
  }
  if (UNVERIFIED_SERVER.test(code)) {
    return new CredentialsError(
      `the server certificate of ${cluster} does not verify (${code}): check the certificate authority, ` +
        'the server address and tls-server-name',
    );
  }
  if (code === 'ERR_INVALID_CHAR') {
    return new CredentialsError(`the token for ${cluster} holds a character that HTTP forbids: store it again`);
  }
  return new LocalFaultError(cluster, code);
}
