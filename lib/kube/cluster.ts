import { X509Certificate } from 'node:crypto';
import { forgetConnections, serverCertificateOf } from './connections.ts';
import { type Address, addressFrom } from './endpoint.ts';
import { ApiError, BadResponseError, hasCode, ResponseTooLargeError, UnreachableError } from './errors.ts';
import { type Validity, validityOf } from './handshake.ts';
import type { HttpRequest, HttpResponse } from './http.ts';
import { type Kind, type KubeObject, keyText, type ObjectKey, type ObjectMeta, pathOf } from './kinds.ts';
import { jsonOf, jsonPageOf, objectOf, type Page, watchedIn, withoutCredentials } from './responses.ts';
import { Session, type SessionOptions } from './session.ts';

/** Named in every write. The server would take it from the User-Agent, which a gateway may replace. */
export const FIELD_MANAGER = 'fleetbeat';

const JSON_TYPE = 'application/json';
export const REQUEST_TIMEOUT_MS = 10_000;
const PAGE_TIMEOUT_MS = 30_000;
const PAGE_SIZE = 500;
const MAX_PAGES = 10_000;
const MAX_LIST_RESTARTS = 2;
const PROBE_BODY_BYTES = 64 * 1024;

export interface ClusterOptions extends SessionOptions {
  /** Writes go out with dryRun=All: the server checks them and answers as usual, but stores nothing. */
  dryRun: boolean;
  /** For every request but probes. Default: 10 s, and 30 s for a page of a list. */
  timeoutMs?: number;
}

export interface ListOptions {
  /** All namespaces when absent. */
  namespace?: string;
  labelSelector?: string;
  fieldSelector?: string;
}

export interface DeleteOptions {
  /** Fails with 409 if the object has changed since it was read. */
  onlyIfUnchanged?: boolean;
  cascade?: boolean;
}

/** For lists whose items may be large. */
export interface Paging {
  /** A page over this size is asked for again with fewer items, down to one. */
  maxBytes: number;
  /** How many items the last list ended up asking for. The next starts there, and spares the server its refused pages. */
  last: { items?: number };
  /** Awaited before each further page. */
  afterPage(bytes: number): Promise<void>;
}

export interface Reducer<T, Sum> {
  /** Called again if the list has to restart. */
  start(): Sum;
  add(sum: Sum, item: T): void;
  /** Told how many items the list has at least, ahead of each page's items. It may throw. */
  expect?(count: number): void;
  paging?: Paging;
  /** A reader for `application/vnd.kubernetes.protobuf`, which the server may or may not choose. */
  protobuf?: (body: Buffer, what: string) => Page<T>;
}

export type ProbeResponse =
  | { answered: true; status: number; contentType: string | undefined; body: string }
  | { answered: false; status: 0; symptom: string; saidByProxy?: boolean };

type Query = Record<string, string | undefined>;

/** The verbs of one cluster, on plain JSON, so that fields we do not know survive a write. */
export class Cluster {
  readonly name: string;
  readonly signal: AbortSignal;
  readonly #options: ClusterOptions;
  #session: Session;

  constructor(options: ClusterOptions) {
    this.name = options.name;
    this.signal = options.signal;
    this.#options = options;
    this.#session = new Session(options);
  }

  with(changes: Partial<Pick<ClusterOptions, 'signal' | 'redactErrors' | 'timeoutMs' | 'dryRun'>>): Cluster {
    return new Cluster({ ...this.#options, ...changes });
  }

  async address(): Promise<Address> {
    return addressFrom(await this.#session.endpoint());
  }

  /** The server's is known once a request has been answered over TLS. */
  async certificates(): Promise<{ server: Validity | undefined; client: Validity | undefined }> {
    const endpoint = await this.#session.endpoint();
    const client = endpoint.cert ? validityOf(new X509Certificate(endpoint.cert)) : undefined;
    return { server: serverCertificateOf(endpoint), client };
  }

  /** Makes the next request load the credentials again, with `fresh` past their cache, and open a new connection. */
  async reconnect({ fresh = false } = {}): Promise<void> {
    const endpoint = fresh ? this.#options.loadEndpoint({ fresh, signal: this.signal }) : this.#session.endpoint();
    this.#session = new Session(this.#options);
    await endpoint.then(forgetConnections, () => {});
  }

  /** A cluster that does not answer is a result here. Faults of our own (credentials, sockets, the deadline) still throw. */
  async probe(path: string, timeoutMs: number): Promise<ProbeResponse> {
    try {
      const request = { method: 'GET', path, accept: '*/*', timeoutMs, firstBytes: PROBE_BODY_BYTES } as const;
      const { status, headers, body } = await this.#session.request(request);
      const text = withoutCredentials(body.toString(), await this.#session.endpoint());
      return { answered: true, status, contentType: headers['content-type'], body: text };
    } catch (error) {
      if (error instanceof UnreachableError)
        return { answered: false, status: 0, symptom: error.symptom, ...(error.saidByProxy && { saidByProxy: true }) };
      throw error;
    }
  }

  /** A path that is no object, such as /version. */
  async getPath(path: string): Promise<{ json: Record<string, unknown>; serverTime: Date | undefined }> {
    const { body, headers } = await this.#call('GET', path, {}, `get ${path}`);
    const json = jsonOf(body, this.#responseTo(`get ${path}`));
    return { json, serverTime: headers.date ? new Date(headers.date) : undefined };
  }

  /** Posts a question that the server answers and does not store, such as an access review. */
  async review(path: string, question: object): Promise<Record<string, unknown>> {
    const body = { contentType: JSON_TYPE, text: JSON.stringify(question) };
    const response = await this.#call('POST', path, {}, `answer ${path}`, { body });
    return jsonOf(response.body, this.#responseTo(path));
  }

  /** Undefined if there is no such object. A kind that is not served is a 404 error. */
  async get<T extends KubeObject>(kind: Kind<T>, key: ObjectKey): Promise<T | undefined> {
    const action = `get ${kind.plural} ${keyText(key)}`;
    try {
      return this.#objectOf(await this.#call('GET', pathOf(kind, key), {}, action), action);
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
      if (error.namesObject) return undefined;
      throw this.#notServed(kind);
    }
  }

  /** The whole list, or an error. A kind that is not served is a 404 error, never an empty list. */
  list<T extends KubeObject>(kind: Kind<T>, options: ListOptions = {}): Promise<T[]> {
    return this.reduce<T, T[]>(kind, options, { start: () => [], add: (items, item) => void items.push(item) });
  }

  /** How many objects there are at least. It is exact where the server says how many remain. */
  async count(kind: Kind<KubeObject>, { namespace, ...selectors }: ListOptions): Promise<number> {
    const action = `list ${kind.plural}${namespace ? ` in ${namespace}` : ''}`;
    const { body } = await this.#call('GET', pathOf(kind, { namespace }), { ...selectors, limit: '1' }, action);
    const { items, remaining = 0 } = jsonPageOf(body, kind, this.#responseTo(action));
    return items.length + remaining;
  }

  /** As `list`, but holds one page at a time. */
  async reduce<T extends KubeObject, Sum>(kind: Kind<T>, options: ListOptions, reducer: Reducer<T, Sum>): Promise<Sum> {
    const { namespace, ...selectors } = options;
    const path = pathOf(kind, { namespace });
    const action = `list ${kind.plural}${namespace ? ` in ${namespace}` : ''}`;
    const what = this.#responseTo(action);
    const accept = reducer.protobuf ? `application/vnd.kubernetes.protobuf, ${JSON_TYPE}` : JSON_TYPE;
    const timeoutMs = this.#options.timeoutMs ?? PAGE_TIMEOUT_MS;
    let sum = reducer.start();
    const { paging } = reducer;
    let [limit, restarts, bytes] = [paging?.last.items ?? PAGE_SIZE, 0, 0];
    let token: string | undefined;
    // `reducePage` is a function of its own, so that the page can be collected while the next one is awaited.
    const reducePage = ({ headers, body }: HttpResponse): string | undefined => {
      const readProtobuf = headers['content-type']?.includes('protobuf') ? reducer.protobuf : undefined;
      const page = readProtobuf ? readProtobuf(body, what) : jsonPageOf(body, kind, what);
      // A few large items must not leave the rest of the list to be read one at a time.
      bytes = body.length;
      if (paging && bytes * 4 < paging.maxBytes) limit = Math.min(PAGE_SIZE, limit * 2);
      if (paging) paging.last.items = limit;
      release(body);
      if (page.continue && page.continue === token) throw new BadResponseError(`${what} repeats a page`);
      reducer.expect?.(page.items.length + (page.remaining ?? 0));
      for (const item of page.items) reducer.add(sum, item);
      return page.continue;
    };
    for (let pages = 0; pages < MAX_PAGES; pages++) {
      try {
        const query = { ...selectors, limit: String(limit), continue: token };
        const maxBytes = limit > 1 ? paging?.maxBytes : undefined;
        token = await this.#call('GET', path, query, action, { accept, timeoutMs, maxBytes }).then(reducePage);
        if (!token) return sum;
        await paging?.afterPage(bytes);
      } catch (error) {
        if (error instanceof ResponseTooLargeError && limit > 1) limit = Math.ceil(limit / 5);
        else if (hasCode(error, 410) && restarts++ < MAX_LIST_RESTARTS) [sum, token] = [reducer.start(), undefined];
        else if (hasCode(error, 404)) throw this.#notServed(kind);
        else throw error;
      }
    }
    throw new BadResponseError(`${what} has more than the limit of ${MAX_PAGES} pages`);
  }

  /** The versions of an object that followed `resourceVersion`, oldest first. None if the server has forgotten that one. */
  async versionsSince<T extends KubeObject>(
    kind: Kind<T>,
    { namespace, name, resourceVersion }: ObjectMeta,
  ): Promise<T[]> {
    if (!resourceVersion) return [];
    const action = `watch ${kind.plural} ${keyText({ namespace, name })}`;
    const query = { watch: 'true', fieldSelector: `metadata.name=${name}`, resourceVersion, timeoutSeconds: '1' };
    const { body } = await this.#call('GET', pathOf(kind, { namespace }), query, action);
    return watchedIn<T>(body, this.#responseTo(action));
  }

  create<T extends KubeObject>(kind: Kind<T>, object: T): Promise<T> {
    const path = pathOf(kind, { namespace: object.metadata.namespace });
    return this.#write('POST', path, `create ${kind.plural} ${keyText(object.metadata)}`, typed(kind, object));
  }

  /** PUT, guarded by the object's resourceVersion. */
  update<T extends KubeObject>(kind: Kind<T>, object: T, subresource?: 'status'): Promise<T> {
    const { path, name } = addressOf(kind, object.metadata, subresource);
    return this.#write('PUT', path, `update ${name}`, typed(kind, object));
  }

  /** A merge patch that fails with 409 unless the object is still exactly the one that was `read`. */
  patch<T extends KubeObject>(kind: Kind<T>, read: T, changes: MergePatch, subresource?: 'status'): Promise<T> {
    const { path, name } = addressOf(kind, read.metadata, subresource);
    const { uid, resourceVersion } = read.metadata;
    const patch = { ...changes, metadata: { ...changes.metadata, uid, resourceVersion } };
    return this.#write('PATCH', path, `patch ${name}`, patch, 'application/merge-patch+json');
  }

  /** Forced server-side apply. A resourceVersion in the object guards it. */
  apply<T extends KubeObject>(kind: Kind<T>, object: T, fieldManager: string): Promise<T> {
    const { path, name } = addressOf(kind, object.metadata);
    const query = { fieldManager, force: 'true' };
    return this.#write('PATCH', path, `apply ${name}`, typed(kind, object), 'application/apply-patch+yaml', query);
  }

  /**
   * Deletes the object with this uid, and no successor of the same name. One that is already gone is success. Only
   * `deleteGuarded` calls it.
   */
  async delete(
    kind: Kind<KubeObject>,
    { metadata }: KubeObject,
    { onlyIfUnchanged = false, cascade = false }: DeleteOptions = {},
  ): Promise<void> {
    const { path, name } = addressOf(kind, metadata);
    const preconditions = { uid: metadata.uid, ...(onlyIfUnchanged && { resourceVersion: metadata.resourceVersion }) };
    // Left to their default, a few kinds such as Jobs orphan what they own.
    const policy = cascade && { propagationPolicy: 'Background' };
    // When a delete has a body, the server reads dryRun from there and ignores the query.
    const options = { preconditions, ...policy, ...(this.#options.dryRun && { dryRun: ['All'] }) };
    const body = { contentType: JSON_TYPE, text: JSON.stringify(options) };
    try {
      await this.#call('DELETE', path, {}, `delete ${name}`, { body });
    } catch (error) {
      if (!hasCode(error, 404)) throw error;
    }
  }

  async #write<T extends KubeObject>(
    method: HttpRequest['method'],
    path: string,
    action: string,
    content: object,
    contentType = JSON_TYPE,
    query: Query = { fieldManager: FIELD_MANAGER },
  ): Promise<T> {
    const body = { contentType, text: yamlSafeJson(content) };
    return this.#objectOf(await this.#call(method, path, query, action, { body }), action);
  }

  #call(
    method: HttpRequest['method'],
    path: string,
    query: Query,
    action: string,
    extra: Partial<HttpRequest> = {},
  ): Promise<HttpResponse> {
    const { dryRun, timeoutMs = REQUEST_TIMEOUT_MS } = this.#options;
    const search = new URLSearchParams(dryRun && method !== 'GET' ? { dryRun: 'All' } : {});
    for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
    const target = search.size > 0 ? `${path}?${search}` : path;
    return this.#session.call({ method, path: target, accept: JSON_TYPE, timeoutMs, ...extra }, action);
  }

  #objectOf<T extends KubeObject>({ body }: HttpResponse, action: string): T {
    const what = this.#responseTo(action);
    return objectOf<T>(jsonOf(body, what), what);
  }

  #notServed({ apiVersion, plural }: Kind<KubeObject>): ApiError {
    const message = `${this.name} does not serve ${plural} in ${apiVersion} (404)`;
    return new ApiError({ reason: 'NotServed', message, fix: 'install its CRD, or switch off what needs it' }, 404);
  }

  #responseTo(action: string): string {
    return `the response of ${this.name} to "${action}"`;
  }
}

interface MergePatch {
  metadata?: object;
  [field: string]: unknown;
}

/** Frees a large buffer at once. Left to the collector, every few pages would set off a full collection. */
function release({ buffer, length }: Buffer): void {
  // A small buffer is a slice of a pool that others share.
  if (buffer instanceof ArrayBuffer && length > Buffer.poolSize) buffer.transfer(0);
}

/** The server reads an apply as YAML, which refuses some characters that JSON leaves bare, and folds others to a space. */
function yamlSafeJson(content: object): string {
  const escaped = (character: string): string => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(content).replace(/[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g, escaped);
}

function typed({ apiVersion, kind }: Kind<KubeObject>, object: KubeObject): KubeObject {
  return { ...object, apiVersion, kind };
}

function addressOf(kind: Kind<KubeObject>, key: ObjectKey, subresource?: string): { path: string; name: string } {
  const suffix = subresource ? `/${subresource}` : '';
  return { path: pathOf(kind, key) + suffix, name: `${kind.plural}${suffix} ${keyText(key)}` };
}
