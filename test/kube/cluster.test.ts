import dns from 'node:dns';
import { once } from 'node:events';
import { createServer } from 'node:https';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { addNode } from '../../infra/local/clusters/admin.ts';
import { CredentialsError } from '../../lib/errors.ts';
import { Cluster } from '../../lib/kube/cluster.ts';
import { servedResources, versionServing } from '../../lib/kube/discovery.ts';
import { BadResponseError, classifyNetworkError, LocalFaultError, UnreachableError } from '../../lib/kube/errors.ts';
import { send } from '../../lib/kube/http.ts';
import { decodeNodePage, summarizeNodes } from '../../lib/kube/node-summary.ts';
import { useClusters } from '../support/clusters.ts';
import { eventually } from '../support/eventually.ts';
import { useProxy } from '../support/proxy.ts';

const { real } = useClusters({ real: [] });
const proxy = useProxy(real);

const NODES = '/api/v1/nodes';
const PROTOBUF = 'application/vnd.kubernetes.protobuf';
const Node = { apiVersion: 'v1', kind: 'Node', plural: 'nodes' };
const signal = new AbortController().signal;
const endpoint = (more?) => ({ server: proxy.url, ca: real.ca, authorization: `Bearer ${real.token}`, ...more });
const connect = ({ changes, ...options } = {}) =>
  new Cluster({
    name: 'm',
    loadEndpoint: async () => endpoint(changes),
    signal,
    dryRun: false,
    log: console,
    ...options,
  });
const names = async (cluster = connect()) => (await cluster.list(Node)).map(({ metadata }) => metadata.name);
/** Makes the real server respond in small pages, or in JSON. */
const relay = (change) => async (seen) => {
  const request = { method: 'GET', query: seen.query, accept: seen.headers.accept, timeoutMs: 30_000 };
  change(request);
  const target = { cluster: 'real', endpoint: endpoint({ server: real.url }), signal };
  const { status, headers, body } = await send(target, { ...request, path: `${seen.path}?${request.query}` });
  return { status, body, headers: { 'content-type': headers['content-type'] } };
};
const inPagesOfTwo = relay(({ query }) => query.set('limit', '2'));

beforeEach(() => real.admin.delete(NODES));

describe('lists', () => {
  beforeEach(() => Promise.all([...'abcde'].map((name) => addNode(real.admin, name))));

  test('follow every page, and start again after a 410 without counting twice', async () => {
    proxy.on(NODES, inPagesOfTwo);
    proxy.on(/continue=/, { status: 410 }, { times: 1 });
    expect(await summarizeNodes(connect(), [])).toMatchObject({ count: 5, capacity: { cpu: '20' } });
    expect(proxy.requests).toHaveLength(5);
  });

  test.each([
    [{ status: 500 }, /list nodes: 500/],
    [{ status: 410 }, /list nodes: 410/],
    ['reset', /connection reset/],
    [{ status: 200, body: '<html>' }, /is not JSON/],
    [{ status: 200, body: { kind: 'Status', metadata: {} } }, /is not a NodeList/],
    [{ status: 200, body: { kind: 'NodeList', metadata: {}, items: [null] } }, /is not a Kubernetes object/],
    [{ status: 200, body: { kind: 'NodeList', metadata: { continue: 'again' }, items: [] } }, /repeats a page/],
    [{ status: 200, body: '['.repeat(1e6) }, /limit of 200 levels/],
    [{ status: 200, body: `[${'{},'.repeat(1e6)}{}]` }, /limit of 2000000 values/],
    [{ status: 200, body: 'broken', headers: { 'content-encoding': 'gzip' } }, /broken gzip/],
    [{ status: 302, headers: { location: NODES } }, /list nodes: 302/],
  ])('a later page that fails (%#) fails the whole list', async (response, error) => {
    proxy.on(NODES, inPagesOfTwo);
    proxy.on(/continue=/, response);
    await expect(names()).rejects.toThrow(error);
  });

  test('a page over the size limit is asked for again in smaller pages, and refused in the end', async () => {
    const bomb = { status: 200, body: gzipSync(Buffer.alloc(49 * 2 ** 20)), headers: { 'content-encoding': 'gzip' } };
    proxy.on(/limit=500/, bomb);
    expect(await names()).toHaveLength(5);
    proxy.on(NODES, bomb);
    await expect(names()).rejects.toThrow(/limit of 48 MiB/);
  });

  test('responses that arrive together share the size limit, and only the largest is refused', async () => {
    const part = Buffer.alloc(25 * 2 ** 20);
    const leaving = new AbortController();
    proxy.on('/version', () => (response) => response.write(part));
    const unending = [1, 2].map(() =>
      connect({ signal: leaving.signal, timeoutMs: 30_000 }).getPath('/version').catch(String),
    );
    expect(await Promise.race(unending)).toMatch(/limit of 48 MiB/);
    expect(await names()).toHaveLength(5);
    leaving.abort();
    expect((await Promise.all(unending)).sort()).toEqual([
      expect.stringMatching(/^DeadlineError/),
      expect.stringMatching(/^ResponseTooLargeError/),
    ]);
  });

  test('wait out Retry-After, but not a long one', async () => {
    proxy.on(NODES, { status: 429, headers: { 'retry-after': '0' } }, { times: 3 });
    expect(await names()).toHaveLength(5);
    proxy.on(NODES, { status: 429, headers: { 'retry-after': '60' } }, { times: 1 });
    await expect(names()).rejects.toMatchObject({ code: 429, transient: true, retryAfterSeconds: 60 });
  });
});

describe('an empty list of a CRD with its own listKind', () => {
  const Widget = { apiVersion: 'example.com/v1', kind: 'Widget', plural: 'widgets' };
  const WIDGETS = '/apis/example.com/v1/widgets';

  test('is read', async () => {
    await real.admin.create('/apis/apiextensions.k8s.io/v1/customresourcedefinitions', {
      metadata: { name: 'widgets.example.com' },
      spec: {
        group: 'example.com',
        scope: 'Cluster',
        names: { kind: 'Widget', listKind: 'Assortment', plural: 'widgets' },
        versions: [{ name: 'v1', served: true, storage: true, schema: { openAPIV3Schema: { type: 'object' } } }],
      },
    });
    await eventually(async () =>
      expect(await real.admin.get(WIDGETS)).toMatchObject({ kind: 'Assortment', items: [] }),
    );
    expect(await connect().list(Widget)).toEqual([]);
  });

  const empty = { apiVersion: Widget.apiVersion, kind: 'Assortment', metadata: {}, items: [] };
  test.each([
    {},
    { apiVersion: 'v1', kind: 'Status', metadata: {}, status: 'Success' },
    { ...empty, kind: 'Status' },
    { ...empty, apiVersion: 'other.example/v1' },
    { ...empty, items: undefined },
  ])('is told from %j', async (body) => {
    proxy.on(WIDGETS, { status: 200, body });
    await expect(connect().list(Widget)).rejects.toThrow(/is not a WidgetList/);
  });
});

describe('discovery', () => {
  const resources = (apiVersion = 'apps/v1') => servedResources(connect(), apiVersion);
  const version = (group = 'apps') => versionServing(connect(), group, 'deployments');

  test('says what is served, and what is not', async () => {
    expect(await resources()).toContainEqual(expect.objectContaining({ name: 'deployments', namespaced: true }));
    expect(await version()).toBe('apps/v1');
    expect([await resources('absent.example/v1'), await version('absent.example')]).toEqual([[], undefined]);
  });

  test.each([{}, { groups: null, resources: null }, { groups: {}, resources: 'none' }, '<html>'])(
    'takes %j for an error, and never for "not served"',
    async (body) => {
      proxy.on('/apis/apps/v1', { status: 200, body });
      await expect(resources()).rejects.toThrow(BadResponseError);
      await expect(version()).rejects.toThrow(BadResponseError);
      proxy.reset();
      proxy.on('/apis', { status: 200, body });
      await expect(version()).rejects.toThrow(BadResponseError);
    },
  );
});

describe('connections', () => {
  test('are kept between passes, and one that died meanwhile is replaced unnoticed', async () => {
    await names();
    proxy.reset();
    await names();
    expect(proxy.connections).toBe(0);
    proxy.on(NODES, 'reset', { times: 1 });
    expect([await names(), proxy.connections]).toEqual([[], 1]);
  });

  test('at most 320 stay idle', async () => {
    const sockets = new Set();
    proxy.on('/livez', () => (response) => {
      sockets.add(response.socket);
      response.end('ok');
    });
    for (let n = 0; n < 330; n++) await connect({ changes: { ca: `${real.ca}\n#${n}` } }).probe('/livez', 30_000);
    expect(sockets.size).toBe(330);
    await expect.poll(() => [...sockets].filter((socket) => !socket.destroyed).length, { timeout: 20_000 }).toBe(320);
  });

  test('a session is resumed after its agent was dropped, and never with other trust or after a reconnect', async () => {
    const probeWith = (mark) => connect({ changes: { ca: `${real.ca}\n#${mark}` } }).probe('/livez', 30_000);
    const resumed = [];
    proxy.on('/livez', () => (response) => {
      resumed.push(response.socket.isSessionReused());
      response.setHeader('connection', 'close').end('ok');
    });
    const client = connect({ changes: { ca: `${real.ca}\n#first` } });
    await probeWith('first');
    for (let n = 0; n < 256; n++) await probeWith(`other ${n}`);
    expect(resumed.splice(0)).not.toContain(true);

    await probeWith('first');
    expect((await client.certificates()).server.notAfter.getTime()).toBeGreaterThan(Date.now());
    await client.reconnect();
    await probeWith('first');
    expect(resumed).toEqual([true, false]);
  });

  describe('outlast no certificate:', () => {
    const serve = async (validity) => {
      const server = createServer(await real.authority.issueServer(undefined, validity), (_, response) =>
        response.end('ok'),
      );
      const resumed = [];
      server.on('secureConnection', (socket) => resumed.push(socket.isSessionReused()));
      await once(server.listen(0, '127.0.0.1'), 'listening');
      onTestFinished(() => server.close().closeAllConnections());
      const changes = { server: `https://127.0.0.1:${server.address().port}` };
      return { resumed, probe: (more) => connect({ changes: { ...changes, ...more } }).probe('/livez', 30_000) };
    };
    const advance = (minutes) => {
      vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + minutes * 60_000 });
      onTestFinished(() => vi.useRealTimers());
    };

    test.each([
      ['that ends in a year', undefined, 59],
      ['that ends in 20 minutes', 20, 19],
    ])('one %s is looked at again in time', async (_, minutesLeft, minutes) => {
      const { resumed, probe } = await serve({ notAfter: minutesLeft && new Date(Date.now() + minutesLeft * 60_000) });
      await probe();
      advance(minutes);
      await probe();
      advance(1.1);
      await probe();
      expect(resumed).toEqual([false, true, false]);
    });

    test('one that has ended costs no further handshake where it is not verified', async () => {
      const { resumed, probe } = await serve({ notAfter: new Date(Date.now() - 60_000) });
      for (let n = 0; n < 3; n++) await probe({ ca: undefined, insecure: true });
      expect(resumed).toEqual([false]);
    });
  });

  test('a 401 reads the credentials again, once', async () => {
    const loads = [];
    const loadEndpoint = async ({ fresh }) => {
      loads.push(fresh);
      return endpoint(fresh ? {} : { authorization: 'Bearer rotated-away' });
    };
    const cluster = connect({ loadEndpoint });
    await Promise.all([names(cluster), names(cluster)]);
    await names(cluster);
    expect(loads).toEqual([false, true]);
  });

  test.each([1550, 3000])(
    'a response is taken in after our process was frozen for %i ms, past its timeout',
    async (ms) => {
      // The real server answers from another process, and a new connection takes several turns of ours.
      const client = connect({ changes: { server: real.url } });
      await client.address();
      await client.reconnect();
      const probe = client.probe('/livez', 1500);
      await new Promise(setImmediate);
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
      expect(await probe).toMatchObject({ status: 200 });
    },
  );

  test('one that led to a server error is not kept, and none is after a reconnect', async () => {
    const client = connect();
    await client.address();
    await client.reconnect();
    const connectionsAfter = async (step) => {
      await client.probe('/livez', 8000);
      proxy.reset();
      await step();
      await client.probe('/livez', 8000);
      return proxy.connections;
    };
    const fail = () => {
      proxy.on('/readyz', { status: 500 });
      return client.probe('/readyz', 8000);
    };
    expect([
      await connectionsAfter(() => {}),
      await connectionsAfter(fail),
      await connectionsAfter(() => client.reconnect()),
    ]).toEqual([0, 1, 1]);
  });

  /** A client that goes by a name, which `resolve` looks up. */
  const byName = (resolve) => {
    const lookup = vi.spyOn(dns, 'lookup').mockImplementation((_host, _options, done) => resolve(done));
    onTestFinished(() => lookup.mockRestore());
    return connect({ changes: { server: proxy.url.replace('127.0.0.1', 'localhost') } });
  };
  const LOOPBACK = [
    { address: '127.0.0.1', family: 4 },
    { address: '::1', family: 6 },
  ];

  test('a timeout that a slow resolver mostly used up is not held against the cluster', async () => {
    proxy.on('/livez', 'hang');
    const cluster = byName((done) => setTimeout(done, 300, null, LOOPBACK));
    await expect(cluster.probe('/livez', 500)).rejects.toThrow(/fleetbeat's side.*DNS resolver/);
  });

  test('an address that is slow to connect is not given up for one that does not work', async () => {
    const cluster = byName((done) =>
      setImmediate(() => {
        done(null, LOOPBACK);
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 600);
      }),
    );
    expect(await cluster.probe('/livez', 30_000)).toMatchObject({ status: 200 });
  });

  test.each([
    ['ECONNREFUSED', UnreachableError],
    ['ENOTFOUND', UnreachableError],
    ['EAI_AGAIN', LocalFaultError],
    ['EMFILE', LocalFaultError],
    ['EADDRNOTAVAIL', LocalFaultError],
    ['ENETUNREACH', LocalFaultError],
    ['SOMETHING_NEW', LocalFaultError],
    ['CERT_HAS_EXPIRED', CredentialsError],
    ['ERR_SSL_TLSV13_ALERT_CERTIFICATE_REQUIRED', CredentialsError],
  ])('%s is blamed on the right side', (code, kind) => {
    expect(classifyNetworkError('m', Object.assign(new Error(), { code }))).toBeInstanceOf(kind);
  });
});

describe('writes', () => {
  test('a name stays one path segment', async () => {
    expect(await connect().get(Node, { name: 'a?b#c' })).toBeUndefined();
    expect(proxy.requests[0].path).toBe(`${NODES}/a%3Fb%23c`);
    for (const name of ['', '..', 'a/b'])
      await expect(connect().delete(Node, { metadata: { name } })).rejects.toThrow(/not a valid/);
  });

  test('a delete spares a successor of the same name, and what is gone is success', async () => {
    const first = await addNode(real.admin, 'a');
    await connect().delete(Node, first);
    await connect().delete(Node, first);
    await addNode(real.admin, 'a');
    await expect(connect().delete(Node, first)).rejects.toMatchObject({ code: 409 });
  });

  test('no verb stores anything in a dry run', async () => {
    const node = await addNode(real.admin, 'a');
    const dry = connect({ dryRun: true });
    const spec = { unschedulable: true };
    await dry.create(Node, { metadata: { name: 'b' } });
    await dry.update(Node, { ...node, spec });
    await dry.patch(Node, node, { spec });
    await dry.apply(Node, { metadata: { name: 'a' }, spec }, 'test');
    await dry.delete(Node, node);
    expect([await names(), await real.admin.get(`${NODES}/a`)]).toEqual([['a'], node]);
  });

  test('a client that redacts errors names the refused field and not its value', async () => {
    const create = (cluster) =>
      cluster.create(Node, { metadata: { name: 'a', labels: { key: 'hunter 2' } } }).catch(String);
    expect(await create(connect())).toMatch(/hunter 2/);
    expect(await create(connect({ redactErrors: true }))).toBe(
      'ApiError: m refused to create nodes a: 422 Invalid: metadata.labels',
    );
  });
});

describe('the protobuf node list', () => {
  const quantity = fc.constantFrom(
    '0',
    '4',
    '3920m',
    '16Gi',
    '16093900Ki',
    '1e3',
    '16G',
    '140000000n',
    '7924400947200m',
  );
  const resources = fc.record(
    { cpu: quantity, memory: quantity, 'ephemeral-storage': quantity, 'nvidia.com/gpu': fc.constantFrom('0', '2') },
    { requiredKeys: [] },
  );
  const labelKey = fc.constantFrom('z.io/a', 'z.io/b', 'other', 'node-role.kubernetes.io/master');
  const shape = fc.record({
    capacity: resources,
    allocatable: resources,
    ready: fc.constantFrom('True', 'False', 'Unknown', 'Odd', null),
    unschedulable: fc.boolean(),
    labels: fc.dictionary(labelKey, fc.constantFrom('', 'x', 'y')),
  });
  const fetchPage = async () => {
    const request = { method: 'GET', path: NODES, accept: PROTOBUF, timeoutMs: 30_000 };
    return (await send({ cluster: 'm', endpoint: endpoint(), signal }, request)).body;
  };

  test('gives the same summary as JSON', async () => {
    await fc.assert(
      fc.asyncProperty(fc.array(shape, { maxLength: 7 }), async (shapes) => {
        await real.admin.delete(NODES);
        await Promise.all(shapes.map((each, n) => addNode(real.admin, `n${n}`, each)));
        const formats = new Set();
        const summaryBy = (hook) => {
          proxy.on(NODES, async (seen) => {
            const response = await hook(seen);
            formats.add(response.headers['content-type']);
            return response;
          });
          return summarizeNodes(connect(), ['z.io/']);
        };
        const fromProtobuf = await summaryBy(inPagesOfTwo);
        expect(await summaryBy(relay((request) => Object.assign(request, { accept: 'application/json' })))).toEqual(
          fromProtobuf,
        );
        expect([fromProtobuf.count, [...formats]]).toEqual([shapes.length, [PROTOBUF, 'application/json']]);
      }),
      { seed: 3, numRuns: 20 },
    );
  });

  describe('when damaged', () => {
    const decode = (body) => {
      try {
        return decodeNodePage(body, 'the page', { labels: true }).items;
      } catch (error) {
        expect(error).toBeInstanceOf(BadResponseError);
        return undefined;
      }
    };
    let body: Buffer;
    beforeEach(async () => {
      await Promise.all([...'abc'].map((name) => addNode(real.admin, name, { labels: { 'z.io/a': 'x' } })));
      body = await fetchPage();
    });

    test('cut anywhere, is an error or has lost nothing', () => {
      const whole = decode(body);
      const survivors = Array.from({ length: body.length }, (_, length) => decode(body.subarray(0, length))).filter(
        Boolean,
      );
      // Only the envelope's two empty closing fields can go unnoticed.
      expect(survivors).toEqual([whole, whole]);
    });

    test('in any one bit, or in a few random bytes, gives nodes or a BadResponseError', async () => {
      let refused = 0;
      const damage = (edits) => {
        const damaged = Buffer.from(body);
        for (const [at, mask] of edits) damaged[at] ^= mask;
        if (!decode(damaged)) refused++;
      };
      for (let bit = 0; bit < body.length * 8; bit++) damage([[bit >> 3, 1 << (bit & 7)]]);
      const edit = fc.tuple(fc.nat(body.length - 1), fc.integer({ min: 1, max: 255 }));
      await fc.assert(fc.property(fc.array(edit, { minLength: 1, maxLength: 3 }), damage), { seed: 4, numRuns: 3000 });
      expect(refused).toBeGreaterThan(1000);
    });
  });
});
