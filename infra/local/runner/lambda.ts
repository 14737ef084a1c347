import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Answer, Container, type ContainerSetup } from './container.ts';
import type { FunctionSpec } from './definition.ts';
import { MAX_HOPS, traceHeader } from './trace.ts';

export type Trigger = 'manual' | 'schedule' | 'queue' | 'bus';

export interface Invocation extends Answer {
  function: string;
  trigger: Trigger;
  event: unknown;
  requestId: string;
  startedAt: Date;
  /** Its place in a chain of invocations that caused each other, from 1. */
  hop: number;
  pid?: number;
  /** Present on a cold start: what loading the bundle took. */
  init?: Answer;
}

export interface LambdaSetup extends ContainerSetup {
  containers: number;
  asyncRetrySeconds: number[];
  onInvocation: (invocation: Invocation) => void;
}

const refusal = (errorType: string, errorMessage: string): Answer => ({
  error: { errorType, errorMessage },
  durationMs: 0,
  cpuMs: 0,
  peakRssMb: 0,
});

/** One function's containers. Invocations past the limit wait their turn. */
export class Lambda {
  readonly spec: FunctionSpec;
  readonly containers: number;
  readonly #setup: LambdaSetup;
  readonly #stopping = new AbortController();
  readonly #busy = new Set<Container>();
  readonly #waiting: (() => void)[] = [];
  #warm: Container[] = [];
  #running = 0;

  constructor(setup: LambdaSetup) {
    this.spec = setup.spec;
    this.containers = setup.containers;
    this.#setup = setup;
  }

  /** Invocations under way or waiting for a container. */
  get running(): number {
    return this.#running;
  }

  /** Never rejects: a failure is the invocation's `error`. */
  async invoke(event: unknown, trigger: Trigger, hopsBefore = 0): Promise<Invocation> {
    if (++this.#running > this.containers) await new Promise<void>((resolve) => this.#waiting.push(resolve));
    const request = { function: this.spec.name, trigger, event, requestId: randomUUID(), hop: hopsBefore + 1 };
    const invocation = { ...request, startedAt: new Date(), ...(await this.#run(request)) };
    this.#running--;
    this.#waiting.shift()?.();
    if (!this.#stopping.signal.aborted) this.#setup.onInvocation(invocation);
    return invocation;
  }

  /** As EventBridge invokes. Gives the first attempt; if that failed, Lambda's retries follow in the background. */
  async invokeAsync(event: unknown, trigger: Trigger, hopsBefore = 0): Promise<Invocation> {
    const retry = async (): Promise<void> => {
      for (const seconds of this.#setup.asyncRetrySeconds) {
        const stopped = await sleep(seconds * 1000, false, { signal: this.#stopping.signal }).catch(() => true);
        if (stopped || !(await this.invoke(event, trigger, hopsBefore)).error) return;
      }
    };
    const first = await this.invoke(event, trigger, hopsBefore);
    if (first.error && hopsBefore < MAX_HOPS) void retry();
    return first;
  }

  /** Gives the number of invocations that it cut short. */
  async kill(): Promise<number> {
    const interrupted = this.#busy.size;
    await Promise.all([...this.#busy, ...this.#warm].map((container) => container.kill()));
    return interrupted;
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    await this.kill();
  }

  async #run(request: Pick<Invocation, 'event' | 'requestId' | 'hop'>): Promise<Answer & Partial<Invocation>> {
    if (this.#stopping.signal.aborted) return refusal('Runner.Stopped', 'The runner has stopped');
    if (request.hop > MAX_HOPS) {
      return refusal('RecursiveInvocationException', `Dropped after ${MAX_HOPS} invocations in one chain`);
    }
    this.#warm = this.#warm.filter(({ alive }) => alive);
    const warm = this.#warm.pop();
    const container = warm ?? new Container(this.#setup);
    this.#busy.add(container);
    const init = warm ? undefined : await container.initialised;
    if (init?.error) await container.kill();
    const answer = init?.error
      ? init
      : await container.invoke(request.event, request.requestId, traceHeader(request.hop));
    this.#busy.delete(container);
    this.#warm.push(container);
    return { ...answer, init, pid: container.pid };
  }
}
