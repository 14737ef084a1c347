import { createRequire } from 'node:module';
import { compileFunction } from 'node:vm';
import type { SQSBatchResponse } from 'aws-lambda';
import { clock as timeOfDay } from '../support/waiting.ts';
import { awsCalls } from './aws.ts';
import type { Host } from './host.ts';
import type { SimulatedNetwork } from './network.ts';
import { MemoryQueue } from './queue.ts';
import type { World } from './world.ts';

const TIMEOUT_MS = 60_000;
const MAX_BATCHES = 20;
/** Lambda runs a tick that failed again after these. */
const RETRY_MS = [60_000, 120_000];
const POLL_MS = 10;

type Handler = (event: unknown, context: object) => Promise<unknown>;

/** Evaluates the bundle afresh, as a cold start does. */
export type Bundle = (host: Host) => Record<string, Handler>;

export function compileBundle(code: string): Bundle {
  const evaluate = compileFunction(code, ['module', 'require', 'simulationHost'], {
    filename: 'simulated-functions.cjs',
  });
  const require = createRequire(import.meta.url);
  return (host) => {
    const module = { exports: { handlers: {} } };
    evaluate(module, (name: string) => (name === 'node:timers' ? host : require(name)), host);
    return module.exports.handlers;
  };
}

interface Container {
  handler: Handler;
  isDead: boolean;
  /** Ends the invocation under way, if there is one. Undefined is a failure. */
  finish?: ((response: unknown) => void) | undefined;
}

export interface LambdaSetup {
  world: World;
  network: SimulatedNetwork;
  bundle: Bundle;
  config: string;
  VirtualDate: DateConstructor;
}

/** One function: its containers, its queue, and the mapping between them. */
export class SimulatedLambda {
  readonly name: string;
  readonly queue: MemoryQueue;
  passes = 0;
  invocations = 0;
  readonly #setup: LambdaSetup;
  readonly #containers = new Set<Container>();
  #batches = 0;

  constructor(name: string, setup: LambdaSetup) {
    this.name = name;
    this.#setup = setup;
    const { clock } = setup.world;
    this.queue = new MemoryQueue(clock, () => clock.after(POLL_MS, () => void this.#poll()));
  }

  async tick(minute: number, attempt = 0): Promise<void> {
    const { clock, evidence } = this.#setup.world;
    evidence.notePlanning(this.name, minute, clock.now, attempt > 0);
    const event = { source: 'aws.events', 'detail-type': 'Scheduled Event', time: new Date(minute).toISOString() };
    const retryMs = RETRY_MS[attempt];
    if (!(await this.#invoke(event)) && retryMs) clock.after(retryMs, () => void this.tick(minute, attempt + 1));
  }

  /** Says whether it cut an invocation short. */
  killAll(): boolean {
    const wasBusy = [...this.#containers].some(({ finish }) => finish);
    for (const container of this.#containers) this.#kill(container);
    return wasBusy;
  }

  async #poll(): Promise<void> {
    const Records = this.#batches < MAX_BATCHES ? this.queue.receive() : [];
    if (Records.length === 0) return;
    this.#batches++;
    const response = (await this.#invoke({ Records })) as SQSBatchResponse | undefined;
    this.#batches--;
    for (const { messageId } of response ? Records : [])
      if (!response?.batchItemFailures.some(({ itemIdentifier }) => itemIdentifier === messageId))
        this.queue.delete(messageId);
    return this.#poll();
  }

  #invoke(event: object): Promise<unknown> {
    const { clock, random } = this.#setup.world;
    const idle = [...this.#containers].filter(({ finish }) => !finish);
    const container = idle[Math.floor(random.between(0, idle.length))] ?? this.#start();
    const endsAt = clock.now + TIMEOUT_MS;
    const context = { awsRequestId: String(++this.invocations), getRemainingTimeInMillis: () => endsAt - clock.now };
    return new Promise((resolve) => {
      const timeout = clock.after(TIMEOUT_MS, () => this.#kill(container));
      const finish = (response: unknown): void => {
        [timeout.run, container.finish] = [undefined, undefined];
        resolve(response);
      };
      container.finish = finish;
      container.handler(event, context).then(finish, () => finish(undefined));
    });
  }

  /** Nothing reaches a dead container, so its code never runs again. */
  #kill(container: Container): void {
    container.isDead = true;
    this.#containers.delete(container);
    container.finish?.(undefined);
  }

  #start(): Container {
    const { world, network, bundle, config, VirtualDate } = this.#setup;
    const { clock, random, log } = world;
    const setTimeout: Host['setTimeout'] = (run, ms = 0, ...args) =>
      clock.after(Math.max(1, ms), () => container.isDead || run(...args));
    const host: Host = {
      env: {
        FLEETBEAT_CONFIG: config,
        FLEETBEAT_QUEUE_URL: 'queue',
        FLEETBEAT_DEAD_LETTER_URL: 'dead-letters',
        FLEETBEAT_EVENT_BUS: 'bus',
        POWERTOOLS_SERVICE_NAME: 'simulation',
      },
      Date: VirtualDate,
      random: () => random.between(0, 1),
      setTimeout,
      clearTimeout(timer) {
        if (timer) timer.run = undefined;
      },
      log: (level, message, fields) =>
        log?.(`${timeOfDay(clock.now)} ${this.name} ${level} ${message} ${JSON.stringify(fields)}`),
      countPass: () => void this.passes++,
      exchange: (exchange, reply) =>
        network.exchange(
          exchange,
          (response) => void (container.isDead || reply(response)),
          () => void this.#kill(container),
        ),
      ...awsCalls(world, this.name, this.queue, (ms) => new Promise((resolve) => setTimeout(() => resolve(), ms))),
    };
    const container: Container = { handler: bundle(host)[this.name] as Handler, isDead: false };
    this.#containers.add(container);
    return container;
  }
}
