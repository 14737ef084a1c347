import { range } from 'es-toolkit';
import { expect, test } from 'vitest';
import type { AwsAgent } from '../../lib/aws/agent.ts';
import { CALLS_AT_ONCE } from '../../lib/aws/burst.ts';
import { type AwsCall, callAws } from '../../lib/aws/call.ts';

const CALL: AwsCall = {
  service: 'EKS',
  action: 'eks:DescribeCluster',
  subject: 'cluster a',
  region: 'eu-west-1',
  credentials: { accessKeyId: 'local', secretAccessKey: 'local' },
};

class Client {
  readonly config = { region: async (): Promise<string> => 'eu-west-1' };
  readonly agent: AwsAgent;
  isDestroyed = false;

  constructor({ requestHandler }: { requestHandler: { httpsAgent: AwsAgent } }) {
    this.agent = requestHandler.httpsAgent;
  }

  destroy(): void {
    this.isDestroyed = true;
  }
}

test("a shard's calls take turns on one agent, which lives until the last has ended", async () => {
  const clients: Client[] = [];
  let [running, most] = [0, 0];
  const send = async (client: Client): Promise<boolean> => {
    clients.push(client);
    most = Math.max(most, ++running);
    await new Promise(setImmediate);
    running--;
    return clients.some(({ isDestroyed }) => isDestroyed);
  };
  expect(await Promise.all(range(50).map(() => callAws(CALL, Client, send)))).not.toContain(true);
  expect(most).toBe(CALLS_AT_ONCE);
  expect(new Set(clients.map(({ agent }) => agent)).size).toBe(1);
  expect(clients.filter(({ isDestroyed }) => isDestroyed)).toHaveLength(50);
  expect(await callAws(CALL, Client, async ({ agent }) => agent === clients[0]?.agent)).toBe(false);
});

/** Fills every turn, and ends those calls once a further one has waited for longer than its own limit. */
async function waitBehind(end: 'resolve' | 'reject') {
  const hasStarted = Promise.withResolvers<void>();
  const mayEnd = Promise.withResolvers<void>();
  const hold = (): Promise<void> => {
    hasStarted.resolve();
    return mayEnd.promise;
  };
  const ahead = Promise.allSettled(range(CALLS_AT_ONCE).map(() => callAws(CALL, Client, hold)));
  const waiting = callAws({ ...CALL, timeoutMs: 500 }, Client, async (_, { abortSignal }) => {
    abortSignal.throwIfAborted();
    return 'a cluster';
  });
  await hasStarted.promise;
  expect(await callAws({ ...CALL, service: 'STS' }, Client, async () => 'a session')).toBe('a session');
  setTimeout(mayEnd[end], 550);
  return waiting.finally(() => ahead);
}

test('a service that hangs holds up no other, and calls that waited get no new time limit', async () => {
  await expect(waitBehind('reject')).rejects.toMatchObject({ reason: 'AwsUnreachable', transient: true });
});

test('a wait behind calls that got their responses is not held against the service', async () => {
  expect(await waitBehind('resolve')).toBe('a cluster');
});
