import { once } from 'es-toolkit';
import { isTransient, type PartialErrors, withPrefix } from '../errors.ts';
import type { Cluster } from '../kube/cluster.ts';
import type { WithStatus } from '../kube/status.ts';
import type { FleetPass, FleetPlan, Member, SystemPass } from '../members/fleet.ts';
import { withDeadline, withReserve } from '../time.ts';
import { checkHealth, type HealthCheck } from './check.ts';
import { HUB_RESERVE_MS } from './confirm.ts';
import type { Evidence } from './evidence.ts';
import { MIN_UNREACHABLE } from './shared-cause.ts';
import type { HealthStore, ReferenceCluster, Target } from './store.ts';
import { targetOf } from './target.ts';

/** Runs `work` with a pass for reading a member or a peer, which ends early enough to leave time for the hub. */
export function withMemberTime<Pass extends FleetPass, T>(
  pass: Pass,
  work: (memberPass: Pass) => Promise<T>,
): Promise<T> {
  const deadline = withReserve(pass.deadline, HUB_RESERVE_MS);
  return withDeadline(deadline, pass.signal, (signal) => work({ ...pass, signal, deadline }));
}

export function memberTarget(member: Member, pass: FleetPlan): Target {
  return {
    ...targetOf(pass.fleet.connect(member, pass), pass.fleet.config.health),
    hasOwnAddress: !member.address,
    isLeaving: once(async () => (await member.isLeaving?.(pass)) ?? false),
  };
}

/** A health store with one record on the hub for each member. */
export interface MemberHealthStore<T extends WithStatus = WithStatus, E extends Evidence = Evidence>
  extends HealthStore<T, E> {
  find(member: Member, hub: Cluster): Promise<T | undefined>;
}

export function referenceOf(member: Member, context: FleetPlan, stored: ReferenceCluster['stored']): ReferenceCluster {
  const { name, address } = member;
  return {
    name,
    address: address && ((signal) => address({ ...context, signal })),
    connect: async (signal) => context.fleet.connect(member, { ...context, signal }),
    stored,
  };
}

/** `checkHealth` for a member, which has the other members as its reference clusters. */
export function checkMember<T extends WithStatus, E extends Evidence>(
  target: Target,
  store: MemberHealthStore<T, E>,
  record: T,
  pass: SystemPass,
  errors?: PartialErrors,
): Promise<HealthCheck> {
  const { fleet } = pass;
  const withRecord = (member: Member): ReferenceCluster =>
    referenceOf(member, pass, async (signal) => {
      const found = await store.find(member, fleet.hub({ ...pass, signal }));
      return found && store.stored?.(found);
    });
  const references = async (): Promise<ReferenceCluster[]> => {
    const { members, problems } = await fleet.members({ ...pass, signal: target.client.signal });
    // The outage that silences this member may be what hides the others.
    const outage = problems.find(({ error }) => isTransient(error));
    if (outage && members.length < MIN_UNREACHABLE) {
      throw withPrefix(`${target.name} does not answer, and no other member can be listed to compare: `, outage.error);
    }
    return members.filter(({ name }) => name !== target.name).map(withRecord);
  };
  return checkHealth(target, { ...store, references, group: 'members' }, record, pass, errors);
}

/** How long a verdict waits for an inventory, so that one request can store both. */
const INVENTORY_WAIT_MS = 2000;

/** The inventory, or undefined if it takes so long that the verdict and the heartbeat have to go first. */
export function ifSoon<T>(inventory: Promise<T>): Promise<T | undefined> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, INVENTORY_WAIT_MS, undefined);
    void inventory.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
