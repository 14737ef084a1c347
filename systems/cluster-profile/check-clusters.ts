import { isDeepStrictEqual } from 'node:util';
import { difference, partition } from 'es-toolkit';
import pMap from 'p-map';
import { hasReason, isTransient, SkipError, TerminalError } from '../../lib/errors.ts';
import { deleteGuarded, type Grounds, whyNotDelete } from '../../lib/guard/guard.ts';
import { REFUSAL_MARK, refusalMark } from '../../lib/guard/prune-limit.ts';
import { NAMESPACE_LOST } from '../../lib/guard/source.ts';
import { storeHealth } from '../../lib/health/check.ts';
import { NOT_A_MEMBER, removeRecord, transitionTime } from '../../lib/health/events.ts';
import type { Evidence } from '../../lib/health/evidence.ts';
import { hasCode } from '../../lib/kube/errors.ts';
import { patchStatus, type StatusUpdate } from '../../lib/kube/status.ts';
import type { MemberList, SystemPass, SystemReconciler } from '../../lib/members/fleet.ts';
import type { Report } from '../../lib/runtime/reconciler.ts';
import { lineOf, show } from '../../lib/runtime/results.ts';
import type { Change } from '../../lib/runtime/sync.ts';
import { counted, listed } from '../../lib/text.ts';
import { CHECK_MARK, isOverdue, NEW_MARK } from './check-mark.ts';
import { healthUpdate, PROFILE_STORE, profileStore } from './health.ts';
import { historyUpdate } from './history.ts';
import { ClusterProfile, type ClusterProfileSettings, mapOwnProfiles, profileHealth, propertyOf } from './profile.ts';
import { FORCE_PRUNE, groundsFor, lostWithNamespace, type PrunePlan, planPrune, slimProfile } from './prune-plan.ts';

const WRITES_AT_ONCE = 5;
/** So that the first pass over a large fleet ends in time. The next ones do the rest. */
export const MOST_MARKS = 200;

type ProfilePass = SystemPass<ClusterProfileSettings>;

export const healthStore = profileStore;

/**
 * Looks after the profiles that no member's check reaches. It deletes those of clusters that have left, and makes
 * Unknown any that stay. It has one key, for the whole hub. A forced run may name one profile, as "hub/NAME".
 */
const prune: SystemReconciler<ClusterProfileSettings> = {
  name: 'cluster-profile-prune',
  listKeys: async () => ({ keys: [{ key: 'hub', clusters: [] }] }),
  periodSeconds: (_key, { fleet }) => fleet.config.periods.checkSeconds,

  async forcedKeys(name, context) {
    if (name === 'hub') return ['hub'];
    const names = await mapOwnProfiles(context, context.fleet.config, ({ metadata }) => metadata.name);
    return names.includes(name) ? [`hub/${name}`] : [];
  },

  async reconcile(key, pass) {
    const { fleet, settings, force } = pass;
    // Profiles are read before members, so that a profile made in between is not taken for a leftover.
    const profiles = await mapOwnProfiles(pass, fleet.config, slimProfile);
    const planFor = ({ members }: MemberList): PrunePlan =>
      planPrune(profiles, new Set(members.map(({ name }) => name)), pass);
    const failuresIn = ({ problems }: MemberList): MemberList['problems'] =>
      problems.filter(({ error }) => !force || !hasReason(error, NAMESPACE_LOST));
    let list = await fleet.members(pass);
    // Another container may know of a new member that our caches do not show yet.
    if (failuresIn(list).length === 0 && planFor(list).leftovers.length > 0) list = await fleet.membersNow(pass);
    const plan = planFor(list);
    const leftovers = plan.leftovers.filter(({ metadata }) => key === 'hub' || key === `hub/${metadata.name}`);
    if (failuresIn(list).length > 0) return whileIncomplete(leftovers, failuresIn(list), pass);

    const { doubt } = list;
    const sourceLost =
      doubt &&
      new TerminalError(doubt.reason, `${doubt.message}, so no profile is deleted`, `${doubt.fix}, or ${FORCE_PRUNE}`);
    const grounds = (profile: ClusterProfile): Grounds => ({
      ...groundsFor(profile, pass),
      sourceLost: sourceLost ?? lostWithNamespace(profile, list),
      overLimit: plan.overLimit,
      force,
    });
    // A finalizer may keep a deleted profile in sight for long.
    const doomed = leftovers.filter(({ metadata }) => settings.prune && !metadata.deletionTimestamp);
    const [spared, going] = partition(doomed, (profile) => Boolean(whyNotDelete(profile, grounds(profile))));
    if (spared[0]) pass.fail(whyNotDelete(spared[0], grounds(spared[0])));
    if (doomed.length === 0) pass.report({ outcome: 'unchanged', detail: settledText(plan, settings) });
    await writeEach(going, (profile) => remove(profile, grounds(profile), pass), pass);
    await markUnknown(difference(leftovers, going), NOT_A_MEMBER, pass);
    if (plan.overLimit) await setMark(spared, REFUSAL_MARK, refusalMark(settings.maxPrune), pass);
    const isSettled = [...plan.leftovers, ...plan.ofOthers].every(({ metadata }) => metadata.deletionTimestamp);
    if (isSettled) await setMark(difference(profiles, plan.clones), NEW_MARK, undefined, pass);
  },
};

export const reconcilers = [prune];

function settledText({ leftovers, ofOthers, clones }: PrunePlan, { prune }: ClusterProfileSettings): string {
  const them = ({ length }: unknown[]): string => (length === 1 ? 'it' : 'them');
  const kept = leftovers.filter(({ metadata }) => !prune && !metadata.deletionTimestamp);
  const names = listed(clones.map(({ metadata }) => metadata.name));
  const notes = [
    kept.length > 0 && `${counted(kept.length, 'profile')} kept with no member, as prune is off`,
    ofOthers.length > 0 &&
      `${counted(ofOthers.length, 'profile')} left to the deployment that checks ${them(ofOthers)}`,
    clones.length > 0 && `${names} left alone, as fleetbeat did not write ${them(clones)}`,
  ];
  return notes.filter(Boolean).join('; ') || 'every profile has a member';
}

/** Adds a property to the profiles that lack it or, with no value, takes it off. Only a failure is reported. */
async function setMark(
  profiles: ClusterProfile[],
  name: string,
  value: string | undefined,
  pass: ProfilePass,
): Promise<void> {
  const { hub } = pass;
  const checkMark = (profile: ClusterProfile): unknown => propertyOf(profile, CHECK_MARK);
  const write = async (slim: ClusterProfile): Promise<void> => {
    const before = await hub.get(ClusterProfile, slim.metadata);
    // A profile that was checked since the list has a member again.
    if (!before || (value !== undefined && !isDeepStrictEqual(checkMark(before), checkMark(slim)))) return;
    const next = ({ status }: ClusterProfile): ClusterProfile['status'] => {
      const others = status?.properties?.filter((property) => property.name !== name) ?? [];
      return { ...status, properties: value === undefined ? others : [...others, { name, value }] };
    };
    await patchStatus({ hub, kind: ClusterProfile, before }, [{ owned: checkMark, next }]).catch((error: unknown) => {
      if (!(error instanceof SkipError)) throw error;
    });
  };
  const behind = profiles.filter((profile) => Boolean(propertyOf(profile, name)) !== (value !== undefined));
  await pMap(behind.slice(0, MOST_MARKS), write, { concurrency: WRITES_AT_ONCE });
}

async function whileIncomplete(
  leftovers: ClusterProfile[],
  problems: MemberList['problems'],
  pass: ProfilePass,
): Promise<undefined> {
  const sources = listed(problems.map(({ key }) => key));
  const lost = problems.map(({ error }) => error).find((error) => hasReason(error, NAMESPACE_LOST));
  if (lost && leftovers.length > 0 && pass.settings.prune) {
    const message = `${lost.message}, so ${counted(leftovers.length, 'profile')} with no member will stay`;
    pass.fail(new TerminalError(lost.reason, message, `${lost.fix}; to delete them, ${FORCE_PRUNE}`));
  } else {
    const detail = `nothing is deleted while the list of members is incomplete (${sources})`;
    pass.report({ outcome: 'skipped', detail });
  }
  // After a transient failure, a container that has the last good list goes on checking, and its marks show that.
  const isLasting = problems.every(({ error }) => !isTransient(error));
  const unchecked = leftovers.filter(
    (profile) => isLasting || isOverdue(profile, pass.fleet.config.periods.checkSeconds, pass.now()),
  );
  const message = `it is not checked, since the members cannot be listed (${sources}); see \`fleetbeat doctor\``;
  await markUnknown(unchecked, { kind: 'unobservable', reason: 'Unobservable', message }, pass);
}

function markUnknown(profiles: ClusterProfile[], evidence: Evidence, pass: ProfilePass): Promise<void> {
  const isBehind = (profile: ClusterProfile): boolean => {
    const health = profileHealth(profile);
    // A source that fails says nothing against NotAMember, which a whole list has shown.
    return health !== undefined && health.reason !== evidence.reason && health.reason !== NOT_A_MEMBER.reason;
  };
  const write = async (slim: ClusterProfile): Promise<Report> => {
    // A patch replaces the whole list of properties, of which a slim profile has only some.
    const profile = await pass.hub.get(ClusterProfile, slim.metadata);
    if (!profile || profile.metadata.uid !== slim.metadata.uid) {
      throw new SkipError('Deleted', 'the ClusterProfile was deleted meanwhile');
    }
    const lastCheck = (each: ClusterProfile): unknown => [propertyOf(each, CHECK_MARK), profileHealth(each)];
    if (!isDeepStrictEqual(lastCheck(profile), lastCheck(slim))) {
      throw new SkipError('Superseded', 'a newer record was written first');
    }
    const time = transitionTime(PROFILE_STORE.stored(profile), pass.now());
    const isChange = profileHealth(profile)?.status !== 'Unknown';
    // A new mark means that somebody has checked it since.
    const unchecked: StatusUpdate<ClusterProfile> = {
      owned: (latest) => propertyOf(latest, CHECK_MARK),
      next: ({ status }) => status,
    };
    await storeHealth(
      profile.metadata.name,
      PROFILE_STORE,
      profile,
      pass,
      { update: healthUpdate(evidence, time), evidence, time },
      [unchecked, historyUpdate(isChange, pass.fleet.config.periods.checkSeconds, time)],
    );
    return { outcome: 'updated', detail: `${evidence.reason}: ${evidence.message}` };
  };
  return writeEach(profiles.filter(isBehind), write, pass);
}

async function remove(profile: ClusterProfile, grounds: Grounds, pass: ProfilePass): Promise<Report> {
  await removeRecord(PROFILE_STORE, profile, PROFILE_STORE.stored(profile), pass, () =>
    deleteGuarded(pass.hub, ClusterProfile, profile, grounds, { onlyIfUnchanged: true }),
  ).catch(async (error: unknown) => {
    if (hasCode(error, 409)) throw new SkipError('Superseded', 'it changed meanwhile');
    await markUnknown([profile], NOT_A_MEMBER, pass);
    throw error;
  });
  return { outcome: 'deleted', detail: 'it is neither listed nor discovered' };
}

async function writeEach(
  profiles: ClusterProfile[],
  write: (profile: ClusterProfile) => Promise<Report>,
  pass: ProfilePass,
): Promise<void> {
  const attempt = async (profile: ClusterProfile): Promise<Change> => ({
    ...(await write(profile).catch(lineOf)),
    key: profile.metadata.name,
  });
  for (const line of await pMap(profiles, attempt, { concurrency: WRITES_AT_ONCE })) show(pass, line);
}
