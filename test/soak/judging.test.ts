import { afterEach, describe, expect, it, vi } from 'vitest';
import { BREAKS } from '../../bench/soak/breaks.ts';
import { brokenSource } from '../../bench/soak/bundles.ts';
import { falseAlarms } from '../../bench/soak/checks/false-alarms.ts';
import { judge } from '../../bench/soak/checks/judge.ts';
import { Leaks } from '../../bench/soak/checks/leaks.ts';
import { lostAlerts } from '../../bench/soak/checks/lost-alerts.ts';
import { lostEvents } from '../../bench/soak/checks/lost-events.ts';
import { ProbeLog } from '../../bench/soak/checks/probe-log.ts';
import { queueGrowth } from '../../bench/soak/checks/queue-growth.ts';
import { staleTrue } from '../../bench/soak/checks/stale-true.ts';
import { Evidence, windowOf } from '../../bench/soak/evidence.ts';
import { outcomeOf } from '../../bench/soak/faults/network.ts';
import { RULES } from '../../bench/soak/pace.ts';
import { Random } from '../../bench/soak/random.ts';
import { conclude, gapsIn } from '../../bench/soak/report.ts';

const NO_FACTS = new Evidence().facts({ changes: [], released: new Map(), now: 200_000 });
const alarm = {
  member: 'alpha',
  record: 'cluster-profile',
  from: 'True',
  to: 'False',
  reason: 'Unreachable',
  pass: { from: 10_000, until: 40_000 },
  uncheckedMs: 0,
  decidedAt: 39_000,
  at: 40_000,
};

const probes = (outcome, seconds, member = 'alpha') =>
  seconds.map((second) => ({ member, at: second * 1000, path: '/readyz', outcome, hasResponded: outcome === 'ready' }));
const failed = (...seconds) => probes('failed', seconds);
const logOf = (groups) => new ProbeLog(groups.flat().sort((a, b) => a.at - b.at));
const stall = (second, seconds) => ({ from: second * 1000, until: (second + seconds) * 1000 });
const range = (from, until) => Array.from({ length: until - from }, (_, index) => from + index);
const ruling = ({ violations, excused }) =>
  violations.length > 0 ? 'wrong' : excused.length > 0 ? 'excused' : 'right';

describe('a verdict of False', () => {
  it.each([
    ['three failed probes, a gap apart', 'right', [failed(20, 21, 22)]],
    ['three that hang', 'right', [failed(20, 23, 27)]],
    ['two, and a third that our network lost', 'right', [failed(20, 21), probes('shared', [22])]],
    ['two', 'wrong', [failed(20, 21)]],
    ['three with a good one between', 'wrong', [failed(20, 21, 23), probes('ready', [22])]],
    ['many within two gaps', 'wrong', [failed(20, 20.5, 21, 21.4, 21.8)]],
    ['two, and one much later', 'wrong', [failed(20, 21, 34)]],
    ['three that our network lost', 'wrong', [probes('shared', [20, 21, 22])]],
    ['three that met one bad server', 'wrong', [probes('badServer', [20, 21, 22])]],
    ['three login pages', 'wrong', [probes('blind', [20, 21, 22])]],
    ['three of another member', 'wrong', [probes('failed', [20, 21, 22], 'beta')]],
    ['three from before the verdict that it replaces', 'wrong', [failed(7, 8, 9)]],
    ['two, and a response that the machine slowed', 'excused', [failed(20, 21), probes('slow', [22])]],
    ['two, and a stall of a whole timeout', 'excused', [failed(20, 21)], [stall(22, 2)]],
    ['a long stall', 'excused', [probes('ready', [11, 12, 38.5])], [stall(30, 8)]],
    ['a long stall, and good probes since', 'wrong', [probes('ready', range(23, 40))], [stall(14, 8)]],
    [
      'good probes and three brief stalls',
      'wrong',
      [probes('ready', range(10, 40))],
      [20, 25, 30].map((at) => stall(at, 0.35)),
    ],
  ])('after %s is %s', (_, expected, groups, stalls = []) => {
    expect(ruling(falseAlarms([alarm], logOf(groups), { ...NO_FACTS, stalls }, RULES))).toBe(expected);
  });

  it.each([
    [1100, false, 'slow'],
    [2500, false, 'slow'],
    [2500, true, 'failed'],
    [900, true, 'ready'],
  ])('a 200 after %i ms, with the server frozen: %s, is %s', (ms, wasDown, outcome) => {
    expect(outcomeOf({ status: 200 }, ms, wasDown)).toBe(outcome);
  });
});

it.each([
  ['CredentialsInvalid', 'refused', 3, 'right'],
  ['CredentialsInvalid', 'refused', 2, 'wrong'],
  ['CredentialsInvalid', 'failed', 3, 'wrong'],
  ['Unobservable', 'blind', 3, 'right'],
  ['Unobservable', 'failed', 3, 'wrong'],
  ['GatewayUnreachable', 'shared', 3, 'right'],
  ['GatewayUnreachable', 'failed', 3, 'wrong'],
  ['ObserverIsolated', 'failed', 3, 'wrong'],
  ['NotAMember', 'failed', 3, 'wrong'],
])('Unknown for the reason %s, after %s probes, %i of them, is %s', (reason, outcome, count, expected) => {
  const log = logOf([probes(outcome, range(20, 20 + count))]);
  expect(ruling(falseAlarms([{ ...alarm, to: 'Unknown', reason }], log, NO_FACTS, RULES))).toBe(expected);
});

describe('a verdict of True', () => {
  const good = probes('ready', [20, 21, 22]);

  it.each([
    ['three good probes', 'right', [good], {}],
    ['two', 'wrong', [good.slice(1)], {}],
    ['half a minute of failed ones since', 'right', [good, failed(...range(50, 80))], {}],
    ['over a minute of failed ones since', 'wrong', [good, failed(...range(50, 120))], {}],
    ['as many, with the hub down', 'right', [good, failed(...range(50, 120))], { hindrances: [stall(60, 30)] }],
    ['as many, with the proxies stalled', 'excused', [good, failed(...range(50, 120))], { stalls: [stall(60, 30)] }],
    ['no probe for six minutes', 'wrong', [good], { now: 400_000 }],
  ])('with %s is %s', (_, expected, groups, facts) => {
    const verdict = { ...alarm, from: 'False', to: 'True' };
    expect(ruling(staleTrue([verdict], logOf(groups), { ...NO_FACTS, ...facts }, RULES))).toBe(expected);
  });
});

describe('an outage', () => {
  const firing = { id: 'a', name: 'ClusterDown', members: ['alpha'], isFiring: true, since: 39_000, at: 41_000 };
  const resolve = { ...firing, isFiring: false, at: 90_000 };
  const bad = [failed(20, 21, 22)];
  const duringHub = { hubOutages: [stall(10, 100)] };

  it.each([
    ['that is told and resolved', [alarm], bad, [firing, resolve], {}, []],
    ['that is not told', [alarm], bad, [], {}, [/no alert told/]],
    ['that is never resolved', [alarm], bad, [firing], {}, [/never resolved/]],
    ['that is told, and never was', [], [failed(20, 21)], [firing, resolve], {}, [/no probes support/]],
    ['during one of the hub, told', [], [failed(...range(20, 80))], [firing, resolve], duringHub, []],
    ['during one of the hub, not told', [], [failed(...range(20, 80))], [], duringHub, [/while the hub was out/]],
  ])('%s', (_, transitions, groups, alerts, facts, expected) => {
    const { violations } = lostAlerts(transitions, logOf(groups), { ...NO_FACTS, alerts, ...facts }, RULES);
    expect(violations).toEqual(expected.map((words) => expect.stringMatching(words)));
  });
});

describe('a change of health', () => {
  const change = { id: 'a', cluster: 'alpha', reconciler: 'cluster-profile', from: 'True', to: 'False' };
  const tried = {
    change,
    time: 39_000,
    queueTries: 0,
    queueRefusals: 0,
    eventTries: 0,
    eventRefusals: 0,
    isDelivered: false,
  };

  it.each([
    ['reached the bus', { isDelivered: true }, 0],
    ['was refused by bus and queue', { queueTries: 3, queueRefusals: 3 }, 0],
    ['had an intent that tried in vain', { queueTries: 6, queueRefusals: 5, eventTries: 5, eventRefusals: 5 }, 0],
    ['had an intent that did not try', { queueTries: 2, queueRefusals: 1, eventTries: 1, eventRefusals: 1 }, 1],
    ['was never offered to the queue', {}, 1],
    ['was queued and never delivered', { queueTries: 3, queueRefusals: 2 }, 1],
    ['has no event, beside an event that has no change', { isDelivered: true, time: 5000 }, 2],
  ])('that %s', (_, delivery, violations) => {
    const publications = [{ ...tried, ...delivery }];
    expect(lostEvents([alarm], { ...NO_FACTS, publications }).violations).toHaveLength(violations);
  });

  it.each([
    [stall(33, 5), 'excused'],
    [stall(37, 1), 'wrong'],
    [stall(7, 5), 'wrong'],
  ])('that reached nothing, after the stall %j, is %s', (each, expected) => {
    expect(ruling(lostEvents([alarm], { ...NO_FACTS, stalls: [each] }))).toBe(expected);
  });
});

it.each([
  [66, 'right'],
  [120, 'wrong'],
])('a queue with %i messages for 60 slots is %s', (scheduled, expected) => {
  const plannings = [{ function: 'f', at: 0, window: windowOf(0), isRepeat: false }];
  const samples = [{ function: 'f', at: 30_000, scheduled, total: scheduled, dead: 0 }];
  const rules = { ...RULES, slotsPerSecond: { f: 1 } };
  expect(ruling(queueGrowth({ ...NO_FACTS, plannings, samples }, rules))).toBe(expected);
});

it('a long run in which every plan of a function met a fault has a gap', () => {
  const minutes = range(0, 10).map((minute) => minute * 60_000);
  const plannings = minutes.map((at) => ({ function: 'f', at, window: windowOf(at), isRepeat: true }));
  const samples = minutes.map((at) => ({ function: 'f', at, scheduled: 200, total: 200, dead: 0 }));
  const found = queueGrowth({ ...NO_FACTS, plannings, samples }, { ...RULES, slotsPerSecond: { f: 1 } });
  expect(gapsIn({ faults: {}, findings: { found } })).toContain('minutes judged for f');
});

it.each([
  ['secret', 'data', 0],
  ['hybridnet', 'spec', 0],
  ['hybridnet', 'status', 1],
  ['configMap', 'data', 1],
  ['cluster-profile', 'spec', 1],
])('a credential in a %s, in its %s, is %i leaks', (kind, field, count) => {
  const leaks = new Leaks();
  leaks.search([], [{ kind, after: { metadata: { name: 'a' }, [field]: { value: 'hunter2' } } }], ['hunter2']);
  expect(leaks.violations).toHaveLength(count);
});

describe('the exit code', () => {
  afterEach(() => vi.restoreAllMocks());
  const found = (more) => ({ seen: { verdicts: 20 }, violations: [], ...more });
  const names = [...Object.keys(judge(NO_FACTS, RULES)), 'recovery'];

  it.each([
    ['nothing wrong', 0, {}, {}],
    ['a violation', 1, { 'stale-true': found({ violations: ['one'] }) }, { wasStarved: true }],
    ['one excused verdict', 0, { 'false-alarms': found({ excused: ['one'] }) }, {}],
    ['five of twenty', 3, { 'false-alarms': found({ excused: [...'abcde'] }) }, {}],
    ['an excused recovery', 3, { recovery: found({ excused: ['one'] }) }, {}],
    ['a check that had nothing to judge', 3, { 'stale-true': found({ seen: { verdicts: 0 } }) }, {}],
    ['a fault that never fired', 3, {}, { faults: { hang: 0 } }],
    ['a starved harness', 3, {}, { wasStarved: true }],
  ])('for %s is %i', (_, code, some, more) => {
    vi.spyOn(console, 'error').mockImplementation(() => {});
    const findings = { ...Object.fromEntries(names.map((name) => [name, found({})])), ...some };
    expect(conclude({ faults: { hang: 1 }, findings, ...more }, { seed: '1' })).toBe(code);
  });
});

it('repeats its choices for one seed, and deals every card before any comes again', () => {
  const cards = [...'abcdefgh'];
  const deal = (seed) => Array.from({ length: 8 }, new Random(seed).fork('faults').deck(cards));
  expect(deal('1')).toEqual(deal('1'));
  expect(deal('1')).not.toEqual(deal('2'));
  expect(deal('1').sort()).toEqual(cards);
});

// `npm run breaks` builds and catches them all, which takes too long here.
it.each(Object.entries(BREAKS))('still finds the line that the bug %s replaces', async (_, bug) => {
  await expect(brokenSource(bug)).resolves.toContain(bug.becomes);
});
