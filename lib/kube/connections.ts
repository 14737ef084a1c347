import { hash } from 'node:crypto';
import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import type { Duplex } from 'node:stream';
import tls from 'node:tls';
import { Derived } from '../cache.ts';
import { CredentialsError, codeOf } from '../errors.ts';
import type { Endpoint } from './endpoint.ts';
import { type Handshake, shakeHands, type Validity } from './handshake.ts';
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

/** These maps are in order of last use, oldest first. */
const idleSince = new Map<Duplex, number>();
const agents = new Map<string, http.Agent>();
const handshakes = new Map<string, Handshake>();
const agentKeys = new Derived<string>();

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
