import { hash, type X509Certificate } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { Derived } from '../cache.ts';
import { CredentialsError, codeOf } from '../errors.ts';
import type { Endpoint } from './endpoint.ts';
import { openTunnel } from './proxy-tunnel.ts';
import { trustSystemRoots } from './roots.ts';

/** Enough for the hub and two to each of a hundred members. A batch needs most of Lambda's other 700 descriptors. */
const MAX_IDLE_SOCKETS = 320;
/** All the connections that a shard opens to the hub are kept, since each handshake costs as much CPU as five requests. */
export const MAX_SOCKETS_PER_HOST = 64;
/** Under the 90 s after which kube-apiserver closes an idle connection, which a frozen process cannot notice. */
const MAX_IDLE_MS = 85_000;
/** An agent's TLS context takes 30 kB, and a session about one, so a large fleet keeps only its sessions. */
const MAX_AGENTS = 256;
const MAX_HANDSHAKES = 10_000;
/** Kept connections and resumed sessions show no certificate, so a new one is seen only this often. */
const VERIFY_EVERY_MS = 3_600_000;

/** These maps are in order of last use, oldest first. */
const idleSince = new Map<Duplex, number>();
const agents = new Map<string, http.Agent>();
const handshakes = new Map<string, Handshake>();
const agentKeys = new Derived<string>();

export interface Validity {
  notBefore: Date;
  notAfter: Date;
}

/** What is left of an endpoint's last connection. Resuming its session takes a third less CPU at both ends. */
interface Handshake {
  session?: Buffer | undefined;
  certificate?: Validity;
  /** When the server has to show its certificate again. */
  until?: number;
}

export function validityOf({ validFromDate, validToDate }: X509Certificate): Validity {
  return { notBefore: validFromDate, notAfter: validToDate };
}

/** What an endpoint's server showed in the last full handshake. It may have been replaced since. */
export function serverCertificateOf(endpoint: Endpoint): Validity | undefined {
  return handshakes.get(agentKey(endpoint, new URL(endpoint.server)))?.certificate;
}

/** The keep-alive agent for an endpoint. Endpoints share one only if their TLS identity and route are the same. */
export function agentFor(cluster: string, endpoint: Endpoint, server: URL): http.Agent {
  closeSurplusSockets();
  const identity = agentKey(endpoint, server);
  if (Date.now() > (handshakes.get(identity)?.until ?? Number.POSITIVE_INFINITY)) forgetConnections(endpoint);
  const handshake = use(handshakes, MAX_HANDSHAKES, identity, () => ({}));
  return use(agents, MAX_AGENTS, identity, () => countingIdleSockets(newAgent(cluster, endpoint, server, handshake)));
}

/** Gives the value of `key`, which is made if need be, and drops the least recently used one that is over `limit`. */
function use<T>(map: Map<string, T>, limit: number, key: string, make: () => T): T {
  const value = map.get(key) ?? make();
  map.delete(key);
  map.set(key, value);
  if (map.size > limit) map.delete(map.keys().next().value ?? key);
  return value;
}

function agentKey(endpoint: Endpoint, server: URL): string {
  const { ca, cert, key, tlsServerName, insecure, proxyUrl } = endpoint;
  return agentKeys.get(endpoint, undefined, () =>
    hash('sha256', [server.origin, ca, cert, key, tlsServerName, insecure, proxyUrl].join('\0'), 'base64'),
  );
}

/** Makes the next request to an endpoint open a new connection, with a full handshake. Requests in flight go on. */
export function forgetConnections(endpoint: Endpoint): void {
  const identity = agentKey(endpoint, new URL(endpoint.server));
  handshakes.delete(identity);
  const agent = agents.get(identity);
  if (!agent) return;
  agents.delete(identity);
  agent.maxFreeSockets = 0;
  closeIdleSockets(agent);
}

/** When one kept connection turns out dead, its siblings probably are too. */
export function closeIdleSockets(agent: http.Agent): void {
  for (const socket of Object.values(agent.freeSockets).flat()) socket?.destroy();
}

function closeSurplusSockets(): void {
  for (const [socket, since] of idleSince) {
    if (idleSince.size <= MAX_IDLE_SOCKETS && Date.now() - since < MAX_IDLE_MS) break;
    idleSince.delete(socket);
    socket.destroy();
  }
}

function forget(this: Duplex): void {
  idleSince.delete(this);
}

/** Node limits idle sockets per host; this adds the limit over all hosts. */
function countingIdleSockets(agent: http.Agent): http.Agent {
  // An agent has one host, and Node would put a name for it together three times for each request.
  agent.getName = () => 'server';
  const keep = agent.keepSocketAlive.bind(agent);
  const reuse = agent.reuseSocket.bind(agent);
  agent.keepSocketAlive = (socket) => {
    idleSince.set(socket.once('close', forget), Date.now());
    closeSurplusSockets();
    return keep(socket);
  };
  agent.reuseSocket = (socket, request) => {
    idleSince.delete(socket.off('close', forget));
    reuse(socket, request);
  };
  return agent;
}

function newAgent(cluster: string, endpoint: Endpoint, server: URL, handshake: Handshake): http.Agent {
  const pooling = { keepAlive: true, maxFreeSockets: MAX_SOCKETS_PER_HOST };
  if (server.protocol === 'http:') return new http.Agent(pooling);

  const { tlsServerName, proxyUrl } = endpoint;
  const agent = new https.Agent({
    ...pooling,
    secureContext: secureContextOf(cluster, endpoint),
    rejectUnauthorized: !endpoint.insecure,
    ...(tlsServerName && {
      servername: isIP(tlsServerName) ? '' : tlsServerName,
      checkServerIdentity: (_host, certificate) => tls.checkServerIdentity(tlsServerName, certificate),
    }),
  });
  agent.createConnection = (options, connected) => {
    if (!proxyUrl) return shakeHands(options as tls.ConnectionOptions, handshake);
    const done = connected as (error: Error | null, socket?: Duplex) => void;
    openTunnel(cluster, proxyUrl, server)
      .then((socket) => shakeHands({ ...(options as tls.ConnectionOptions), socket }, handshake))
      .then((socket) => done(null, socket), done);
    return undefined;
  };
  return agent;
}

/** Node gives out a session only once the server has been verified. */
function shakeHands(options: tls.ConnectionOptions, last: Handshake): tls.TLSSocket {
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

function secureContextOf(cluster: string, { ca, cert, key }: Endpoint): tls.SecureContext {
  if (!ca) trustSystemRoots();
  try {
    // In Go, every certificate that is given is a trust anchor, self-signed or not.
    return tls.createSecureContext({ ca, cert, key, allowPartialTrustChain: Boolean(ca) });
  } catch (error) {
    throw new CredentialsError(
      'InvalidKeyPair',
      `the client certificate and key for ${cluster} cannot be used (${codeOf(error) ?? 'not PEM'})`,
      'store both as unencrypted PEM, and check that they belong together',
    );
  }
}
