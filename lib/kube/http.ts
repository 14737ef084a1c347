import http from 'node:http';
import https from 'node:https';
import { isIP } from 'node:net';
import { gunzipSync } from 'node:zlib';
import { Derived } from '../cache.ts';
import { codeOf, DeadlineError } from '../errors.ts';
import { VERSION } from '../version.ts';
import { AwakeTimer } from './awake-timer.ts';
import { agentFor, closeIdleSockets } from './connections.ts';
import type { Endpoint } from './endpoint.ts';
import {
  BadResponseError,
  classifyNetworkError,
  LocalFaultError,
  ResponseTooLargeError,
  TIMEOUT,
  TunnelTimeoutError,
  UnreachableError,
} from './errors.ts';
import { lookup } from './lookup.ts';
import { bareHost } from './proxy-tunnel.ts';
import { MAX_RESPONSE_BYTES, ResponseBudget } from './response-budget.ts';

/** The time to connect to each address of a name but the last. Node's own 250 ms gives up on a cluster that is merely far away. */
const ADDRESS_TIMEOUT_MS = 2000;

export interface HttpRequest {
  method: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  /** Already escaped, with its query. */
  path: string;
  accept: string;
  body?: { contentType: string; text: string };
  timeoutMs: number;
  /** Read only this much of the body, uncompressed, and let the rest go. */
  firstBytes?: number;
  /** A lower limit on the size of the response. */
  maxBytes?: number;
}

export interface HttpResponse {
  status: number;
  headers: http.IncomingHttpHeaders;
  body: Buffer;
}

interface Connection {
  cluster: string;
  endpoint: Endpoint;
  signal: AbortSignal;
}

class DeadSocketError extends Error {}

const servers = new Derived<URL>();

/** One request and its whole response. It follows no redirect, and every error says whose fault it is. */
export async function send(connection: Connection, request: HttpRequest): Promise<HttpResponse> {
  try {
    const response = await exchange(connection, request, true).catch((error: unknown) => {
      // A kept connection can die while Lambda has us frozen. Our writes carry preconditions, so repeats are safe.
      if (error instanceof DeadSocketError) return exchange(connection, request, false);
      throw error;
    });
    return response.headers['content-encoding'] === 'gzip' && request.firstBytes === undefined
      ? { ...response, body: inflated(connection.cluster, response.body, request.maxBytes) }
      : response;
  } catch (error) {
    throw classifyNetworkError(connection.cluster, error);
  }
}

function exchange(
  { cluster, endpoint, signal }: Connection,
  request: HttpRequest,
  mayRepeat: boolean,
): Promise<HttpResponse> {
  return new Promise((resolve, reject) => {
    const outOfTime = (): Error => new DeadlineError(`the time for this pass ran out while asking ${cluster}`);
    if (signal.aborted) throw outOfTime();
    const server = servers.get(endpoint, undefined, () => new URL(endpoint.server));
    const host = bareHost(server);
    const agent = agentFor(cluster, endpoint, server);
    const outgoing = (server.protocol === 'http:' ? http : https).request({
      agent,
      host,
      lookup,
      port: server.port || undefined,
      method: request.method,
      path: server.pathname.replace(/\/+$/, '') + request.path,
      headers: headersOf(endpoint, request),
      ...{ autoSelectFamilyAttemptTimeout: Math.min(ADDRESS_TIMEOUT_MS, Math.ceil(request.timeoutMs / 3)) },
    });

    const chunks: Buffer[] = [];
    const budget = new ResponseBudget(() => fail(tooLarge(cluster)));
    let settled = false;
    const settle = (end: () => void): void => {
      if (settled) return;
      settled = true;
      timer.stop();
      signal.removeEventListener('abort', onAbort);
      budget.release();
      end();
      chunks.length = 0;
    };
    const fail = (error: Error): void =>
      settle(() => {
        outgoing.destroy();
        reject(error);
      });
    const onAbort = (): void => fail(outOfTime());
    signal.addEventListener('abort', onAbort);

    // A timeout counts against the cluster only once its name is resolved and any tunnel is open.
    let waitingFor: string | undefined = endpoint.proxyUrl ? 'the proxy' : 'a socket';
    // If DNS or the proxy used over half of the time, a timeout is still theirs.
    const startWaitingForCluster = (): void => {
      if (!settled && timer.leftMs >= request.timeoutMs / 2) waitingFor = undefined;
    };
    outgoing.on('socket', (socket) => {
      if (!socket.connecting || endpoint.proxyUrl || isIP(host)) return startWaitingForCluster();
      waitingFor = 'the DNS resolver';
      socket.once('lookup', startWaitingForCluster);
    });
    const timer = new AwakeTimer(request.timeoutMs, () => {
      if (outgoing.reusedSocket) closeIdleSockets(agent);
      if (endpoint.proxyUrl && !outgoing.socket) fail(new TunnelTimeoutError(cluster));
      else if (waitingFor) fail(new LocalFaultError(cluster, `timeout waiting for ${waitingFor}`));
      else fail(new UnreachableError(cluster, TIMEOUT));
    });

    outgoing.on('error', (error) => {
      if (settled) return;
      const dead = mayRepeat && outgoing.reusedSocket && ['ECONNRESET', 'EPIPE'].includes(codeOf(error) ?? '');
      if (dead) closeIdleSockets(agent);
      fail(dead ? new DeadSocketError() : error);
    });
    outgoing.on('response', (incoming) => {
      const finish = (): void =>
        resolve({ status: incoming.statusCode ?? 0, headers: incoming.headers, body: Buffer.concat(chunks) });
      incoming.on('data', (chunk: Buffer) => {
        if (settled) return;
        chunks.push(chunk);
        budget.add(chunk.length);
        if (budget.bytes > (request.maxBytes ?? MAX_RESPONSE_BYTES)) fail(tooLarge(cluster));
        else if (request.firstBytes !== undefined && budget.bytes > request.firstBytes) {
          settle(finish);
          outgoing.destroy();
        }
      });
      // A balancer may have led this connection to its one bad server, so it is not kept.
      if ((incoming.statusCode ?? 0) >= 500) outgoing.shouldKeepAlive = false;
      incoming.on('end', () => settle(finish));
      incoming.on('error', fail);
    });
    outgoing.end(request.body?.text);
  });
}

function headersOf(
  { authorization, impersonation }: Endpoint,
  { accept, body, firstBytes }: HttpRequest,
): http.OutgoingHttpHeaders {
  return {
    accept,
    'user-agent': `fleetbeat/${VERSION}`,
    ...(firstBytes === undefined && { 'accept-encoding': 'gzip' }),
    ...(authorization && { authorization }),
    ...impersonation,
    ...(body && { 'content-type': body.contentType, 'content-length': Buffer.byteLength(body.text) }),
  };
}

/** Synchronous on purpose: a page is inflated and reduced in one go, so a batch holds one large buffer at a time. */
function inflated(cluster: string, body: Buffer, maxBytes = MAX_RESPONSE_BYTES): Buffer {
  try {
    // The gzip trailer gives the size, which saves joining the output from small pieces.
    const statedSize = body.readUInt32LE(body.length - 4);
    const chunkSize = statedSize < maxBytes ? statedSize + 1024 : undefined;
    return gunzipSync(body, { maxOutputLength: maxBytes, chunkSize });
  } catch (error) {
    if (codeOf(error) === 'ERR_BUFFER_TOO_LARGE') throw tooLarge(cluster);
    throw new BadResponseError(`${cluster} responded with broken gzip`);
  }
}

function tooLarge(cluster: string): Error {
  return new ResponseTooLargeError(
    `${cluster} responded with more than fits in the limit of ${MAX_RESPONSE_BYTES / 2 ** 20} MiB`,
  );
}
