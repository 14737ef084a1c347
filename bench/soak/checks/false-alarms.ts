import { range, uniqBy } from 'es-toolkit';
import { clock } from '../../support/waiting.ts';
import {
  type CheckResult,
  coveredMs,
  type Facts,
  type ObservedProbe,
  type ProbeOutcome,
  type Rules,
} from '../facts.ts';
import { type HealthTransition, isHealthy, isUnhealthy } from '../world/verdicts.ts';
import { decides, holdsConfirmation, type Pattern, type ProbeLog, stretched } from './probe-log.ts';

/** A profile's mark is renewed every three minutes, and a check that cannot decide has one more. */
const OVERDUE_MS = 240_000;
const LONG_DOWN_MS = 15 * 60_000;

const isAny =
  (...outcomes: ProbeOutcome[]) =>
  ({ outcome }: ObservedProbe): boolean =>
    outcomes.includes(outcome);

/** No healthy member is recorded as unhealthy, and none that can be seen as Unknown. */
export function falseAlarms(transitions: HealthTransition[], log: ProbeLog, facts: Facts, rules: Rules): CheckResult {
  const alarms = transitions.filter(({ to }) => !isHealthy(to));
  const unearned = alarms.filter((alarm) => !isEarned(alarm, log, facts, rules));
  const {
    excused = [],
    violations = [],
    tooFew = [],
  } = Object.groupBy(unearned, (alarm) =>
    hadTooFewOthers(alarm, transitions, log, rules)
      ? 'tooFew'
      : isExcused(alarm, log, facts, rules)
        ? 'excused'
        : 'violations',
  );
  const text = ({ at, record, member, to, reason }: HealthTransition): string =>
    `${clock(at)} ${record} says ${to} (${reason}) of ${member}, which no probes in a row support`;
  return {
    seen: {
      'verdicts of ill health': alarms.filter(({ to }) => isUnhealthy(to)).length,
      'verdicts of Unknown': alarms.filter(({ to }) => !isUnhealthy(to)).length,
    },
    violations: violations.map(text),
    excused: excused.map(text),
    exempt: { 'verdicts of False in our own outage, with under three members to compare': tooFew.length },
  };
}

function isEarned(alarm: HealthTransition, log: ProbeLog, { released }: Facts, rules: Rules): boolean {
  const { member, record, to, reason, at, pass, uncheckedMs } = alarm;
  if (reason === 'NotAMember') return at >= (released.get(member) ?? Number.POSITIVE_INFINITY);
  const probes = log.of(member, record, pass);
  const holds = (each: Pattern['each'], some: Pattern['some']): boolean =>
    holdsConfirmation(
      probes,
      { each, some, none: (probe) => probe.outcome === 'ready' && decides(record, probe) },
      rules,
    );
  if (isUnhealthy(to)) return holds(isAny('failed', 'shared', 'badServer'), isAny('failed'));

  const isBad = isAny('failed', 'shared', 'badServer', 'refused', 'blind');
  if (reason === 'GatewayUnreachable' || reason === 'ObserverIsolated')
    return holds(isBad, hadCompany(alarm, log, rules) ? isAny('failed', 'shared') : isAny('shared'));
  if (uncheckedMs > OVERDUE_MS && probes.some(({ outcome }) => outcome !== 'ready')) return true;
  // A bad server's 401 or 429 gives its reason to a confirmation whose other rounds failed for another cause.
  if (holds(isBad, isAny('badServer')) && holds(isBad, isAny('failed', 'shared', 'refused', 'blind'))) return true;
  if (reason === 'CredentialsInvalid') return holds(isBad, isAny('refused'));
  // A member whose credential could not be fetched may have been behind the same gateway.
  const isHidden = (other: string): boolean => log.of(other, record, pass).some(isAny('unfetched'));
  return (
    holds(isBad, isAny('blind', 'shared')) ||
    ([...rules.neighbours.keys()].some(isHidden) && holds(isBad, isAny('failed')))
  );
}

/** The documented limit of the isolation rule: it takes three members that have not been False for long. */
function hadTooFewOthers(alarm: HealthTransition, all: HealthTransition[], log: ProbeLog, rules: Rules): boolean {
  const { member, record, to, pass } = alarm;
  const counts = (other: string): boolean => {
    const last = all.findLast((each) => each.member === other && each.record === record && each.at <= alarm.at);
    return !last || !isUnhealthy(last.to) || alarm.at - last.at <= LONG_DOWN_MS;
  };
  const { shard = [], gateway = [] } = rules.neighbours.get(member) ?? {};
  if (!isUnhealthy(to) || gateway.length > 0 || shard.filter(counts).length >= 2) return false;
  return holdsConfirmation(log.of(member, record, pass), { each: isAny('shared'), some: isAny('shared') }, rules);
}

/** Whether so many others were failing, each for a cause of its own, that nobody could tell it from a shared one. */
function hadCompany({ member, record, reason, pass }: HealthTransition, log: ProbeLog, rules: Rules): boolean {
  const { shard = [], gateway = [] } = rules.neighbours.get(member) ?? {};
  const isFailing = (other: string): boolean => log.of(other, record, pass).some(({ outcome }) => outcome !== 'ready');
  if (reason === 'GatewayUnreachable') return gateway.length > 0 && gateway.every(isFailing);
  const failing = shard.filter(isFailing).length + 1;
  return failing >= 3 && failing > (shard.length + 1) / 2;
}

/**
 * The probes were there, and stalls held them apart. Or each one that the confirmation lacks was slow, or has half a
 * timeout in which the proxies stalled in its place, and no good probe came well after that.
 */
function isExcused(alarm: HealthTransition, log: ProbeLog, facts: Facts, strict: Rules): boolean {
  const { member, record, pass, decidedAt } = alarm;
  const rules = stretched(strict, pass, facts.stalls);
  if (isEarned(alarm, log, facts, rules)) return true;
  const timeoutMs = rules.health.timeoutSeconds * 1000;
  const stalled = range(pass.from, pass.until, timeoutMs / 8).filter(
    (from) => coveredMs({ from, until: from + timeoutMs }, facts.stalls) >= timeoutMs / 2,
  );
  const unseen = uniqBy(stalled, (at) => Math.floor(at / timeoutMs)).map(
    (at): ObservedProbe => ({ member, at, outcome: 'slow', hasResponded: false }),
  );
  // A proxy that stalls may answer a probe which has timed out already.
  const isClearlyGood = (probe: ObservedProbe): boolean =>
    probe.outcome === 'ready' &&
    decides(record, probe) &&
    probe.at < decidedAt - timeoutMs &&
    coveredMs({ from: probe.at - timeoutMs, until: probe.at + timeoutMs }, facts.stalls) === 0;
  const all = [...log.of(member, record, pass), ...unseen].sort((a, b) => a.at - b.at);
  const probes = all.slice(all.findLastIndex(isClearlyGood) + 1);
  return holdsConfirmation(probes, { each: ({ outcome }) => outcome !== 'ready', some: isAny('slow') }, rules);
}
