import type { X509Certificate } from 'node:crypto';
import tls from 'node:tls';

/** Kept connections and resumed sessions show no certificate, so a new one is seen only this often. */
const VERIFY_EVERY_MS = 3_600_000;

export interface Validity {
  notBefore: Date;
  notAfter: Date;
}

/** What is left of an endpoint's last connection. Resuming its session takes a third less CPU at both ends. */
export interface Handshake {
  session?: Buffer | undefined;
  certificate?: Validity;
  /** When the server has to show its certificate again. */
  until?: number;
}

export function validityOf({ validFromDate, validToDate }: X509Certificate): Validity {
  return { notBefore: validFromDate, notAfter: validToDate };
}

/** Connects, and keeps in `last` what the next connection needs. Node gives out a session only once the server is verified. */
export function shakeHands(options: tls.ConnectionOptions, last: Handshake): tls.TLSSocket {
  const socket = tls.connect({ ...options, session: last.session });
  return socket
    .on('session', (session) => {
      last.session = session;
    })
    .once('secureConnect', () => {
      const certificate = socket.isSessionReused() ? undefined : socket.getPeerX509Certificate();
      if (!certificate) return;
      last.certificate = validityOf(certificate);
      // Only a server that is not verified gets this far with a certificate that has ended.
      const leftMs = certificate.validToDate.getTime() - Date.now();
      last.until = Date.now() + (leftMs > 0 ? Math.min(leftMs, VERIFY_EVERY_MS) : VERIFY_EVERY_MS);
    })
    .once('error', () => {
      last.session = undefined;
    });
}
