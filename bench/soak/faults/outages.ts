import { LINK_MS } from '../checks/false-alarms.ts';
import { FOREVER, pause, waitFor } from '../waiting.ts';
import { isHealthy, isUnhealthy, verdictsOn } from '../world/verdicts.ts';
import { type ClusterName, MEMBERS, type MemberName } from '../world/world.ts';
import { takeDown } from './aws.ts';
import type { Network } from './network.ts';
import { restOf, type Stage } from './stage.ts';

/** The longest wait for fleetbeat to notice something. A lost tick can make it miss a whole outage. */
const NOTICE_SECONDS = 45;

export const OUTAGE_FAULTS = ['member down', 'hub down'];

/** Real outages, one at a time: a member's API server, the hub's, or the network between us and all members. */
export class Outages {
  /** Set once there has been one of each. */
  hasDoneEach = false;
  readonly #stage: Stage;
  readonly #network: Network;
  readonly #nextMember: () => MemberName;
  readonly #nextWay: () => 'hang' | 'reset';

  constructor(stage: Stage, network: Network) {
    this.#stage = stage;
    this.#network = network;
    this.#nextMember = stage.chance.fork('members').deck(MEMBERS);
    this.#nextWay = stage.chance.fork('ways').deck(['hang', 'reset'] as const);
  }

  async run(): Promise<void> {
    const { pace, chance, signal } = this.#stage;
    const cut = (): Promise<void> => this.#cutNetwork();
    const member =
      (...alsoDown: ('sqs' | 'events')[]) =>
      (): Promise<void> =>
        this.#loseMember(alsoDown);
    const hub = (): Promise<void> => this.#lose('hub', !pace.isShort, () => pause(pace.hubDownSeconds, signal));
    const first = pace.isShort ? [cut, member('events'), hub] : [cut, member('events'), member('events', 'sqs'), hub];
    const next = chance.deck([cut, member(), member(), member('events'), member('events', 'sqs')]);
    while (!signal.aborted) {
      await (first.shift() ?? next())();
      this.hasDoneEach = first.length === 0;
      if (this.hasDoneEach && pace.isShort) return;
      if (!pace.isShort) await pause(restOf(this.#stage), signal);
    }
  }

  async #cutNetwork(): Promise<void> {
    const { world, pace, signal } = this.#stage;
    const { bursts } = this.#network;
    const verdicts = (): string[] => MEMBERS.flatMap((member) => verdictsOn(world.history, member));
    // Next to a burst, a cut would complete a confirmation. And a member that is recorded down is no witness.
    bursts.calmUntil = FOREVER;
    const isReady = (): boolean => Date.now() > bursts.lastEndedAt + LINK_MS && verdicts().every(isHealthy);
    if (await waitFor(isReady, NOTICE_SECONDS, signal)) {
      this.#network.cut = pace.isShort ? 'reset' : this.#nextWay();
      await waitFor(() => !verdicts().every(isHealthy), NOTICE_SECONDS, signal);
      await pause(restOf(this.#stage) / 2, signal);
      this.#network.cut = undefined;
    }
    bursts.calmUntil = Date.now() + LINK_MS;
  }

  #loseMember(alsoDown: ('sqs' | 'events')[]): Promise<void> {
    const { world, pace, signal } = this.#stage;
    const member = this.#nextMember();
    return this.#lose(member, !pace.isShort && this.#nextWay() === 'reset', async () => {
      const heals = alsoDown.map((service) => takeDown(this.#stage, service));
      await waitFor(() => verdictsOn(world.history, member).every(isUnhealthy), NOTICE_SECONDS, signal);
      for (const heal of heals) heal();
    });
  }

  /** The API server is killed and started again, or else frozen and thawed. */
  async #lose(name: ClusterName, isKilled: boolean, meanwhile: () => Promise<void>): Promise<void> {
    const { cluster } = this.#stage.world.sites[name];
    this.#stage.fired(name === 'hub' ? 'hub down' : 'member down');
    await (isKilled ? cluster.stop() : cluster.pause());
    await meanwhile();
    await (isKilled ? cluster.start() : cluster.resume());
  }
}
