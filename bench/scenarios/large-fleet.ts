import assert from 'node:assert/strict';
import { countBy, inRange, isUndefined, partition, sum, sumBy } from 'es-toolkit';
import { LAMBDA_OPEN_FILES } from '../../infra/local/runner/container.ts';
import type { InvocationRecord } from '../../infra/local/runner/lambda.ts';
import { shardCount, shardOf, slotsBetween } from '../../lib/runtime/slots.ts';
import type { TestRunner } from '../../test/support/test-runner.ts';
import { assertHeld, atLambdaShare } from '../support/cpu-share.ts';
import { cpuMsOf, type Figure, figure, largest, median } from '../support/figures.ts';
import { addFleet, type BenchFleet, settle, startSite } from '../support/fleet.ts';
import { lagSeconds, passEnds } from '../support/lateness.ts';
import { type Load, watchLoad, watchOpenFiles } from '../support/machine.ts';
import { SHARDED, SHARDED_FUNCTIONS } from '../support/messages.ts';
import { Rig } from '../support/rig.ts';
import { startTicks } from '../support/ticks.ts';
import { pause, waitFor } from '../support/waiting.ts';

const HANGING_SHARE = 1 / 5;
/** For each function: its period, and the name of the result that holds a member's health. */
const PASSES = {
  'check-clusters': { period: 'checkSeconds', result: 'cluster-profile' },
  'report-status': { period: 'reportSeconds', result: 'ocm' },
} as const;
const RECORDS = ['ocm', 'cluster-profile'];
/** So that a container can be seen to need more descriptors than Lambda has. */
const OPEN_FILES = 4 * LAMBDA_OPEN_FILES;

interface Trial {
  members: number;
  /** Periods of `report-status`. */
  periods: number;
  /** Of each function. Default: `aws.concurrency`. */
  containers?: number;
  isHeld: boolean;
}

/**
 * Nearly every shard gets a member that hangs, and confirming that holds a batch of four for 20 s. Under 11 containers,
 * 64 shards in 30 s would queue up on any machine.
 */
export const largeFleet = (): Promise<Figure[]> =>
  onSchedule({ members: 2000, periods: 5, containers: 12, isHeld: false });

/** Half of that, for a machine whose cores cannot run the clusters and 2,000 members' checks together. */
export const halfFleet = (): Promise<Figure[]> =>
  onSchedule({ members: 1000, periods: 5, containers: 6, isHeld: false });

export const quarterFleet = (): Promise<Figure[]> => onSchedule({ members: 500, periods: 5, isHeld: false });

/** Two cores can give about eight busy containers their share beside the clusters, and a larger fleet starts more. */
export const lambdaShare = (): Promise<Figure[]> => onSchedule({ members: 200, periods: 4, isHeld: true });

/** A fleet runs from cold containers, and a fifth of it starts to hang midway. */
export function onSchedule({ members, periods, containers, isHeld }: Trial): Promise<Figure[]> {
  return Rig.run(async (rig) => {
    const site = await startSite(rig);
    const fleet = await addFleet(site, 'hubSecret', members, { isHubDirect: true });
    await settle(site, fleet);
    const { memoryMb, concurrency } = fleet.config.aws;
    const seconds = periods * fleet.config.periods.reportSeconds;
    const [hanging, healthy] = partition(fleet.names, (name) => fleet.names.indexOf(name) < HANGING_SHARE * members);

    const hold = isHeld ? atLambdaShare(rig).onSpawn : undefined;
    const pids: number[] = [];
    const runner = await fleet.start({
      functions: SHARDED_FUNCTIONS,
      containers: containers ?? concurrency,
      schedules: false,
      openFiles: OPEN_FILES,
      env: { POWERTOOLS_LOG_LEVEL: 'DEBUG' },
      onSpawn(child, spec) {
        hold?.(child, spec);
        if (child.pid) pids.push(child.pid);
      },
    });
    const mostFiles = watchOpenFiles(rig, pids);
    const from = (await startTicks(rig, runner)) / 1000;
    await pause(from - Date.now() / 1000);
    const loadSince = await watchLoad(site);
    await pause(from + seconds / 2 - Date.now() / 1000);
    const hangsAt = Date.now();
    for (const [name, relay] of fleet.relays) relay.hangs = hanging.includes(name);
    const loadBefore = await loadSince();
    await pause(from + seconds - Date.now() / 1000);
    const loadAfter = await loadSince();
    const lags = (to = from + seconds): (number | undefined)[] => lagsOf(runner, fleet, healthy, from, to);
    // The last slots have their period to end in.
    await waitFor(() => !lags().includes(undefined), fleet.config.periods.reportSeconds, undefined, 5);
    await runner.stop();

    const { invocations, events } = runner;
    if (isHeld) assertHeld(invocations, memoryMb);
    const changes = events.filter(({ detail }) => 'to' in detail);
    const downs = new Map(
      changes
        .filter(({ detail }) => detail.to === 'False')
        .map(({ detail, time }) => [`${detail.reconciler}/${detail.cluster}`, Date.parse(time)]),
    );
    const downAfter = hanging.flatMap((name) =>
      RECORDS.map((record) => (downs.get(`${record}/${name}`) ?? Number.NaN) - hangsAt),
    );
    const inRun = invocations.filter(({ startedAt }) => inRange(Number(startedAt) / 1000, from, from + seconds));
    const [before, after] = partition(inRun, ({ startedAt }) => Number(startedAt) < hangsAt);
    const memberMinutes = (members * seconds) / 2 / 60;
    const onTime = lags().filter((lag) => lag !== undefined);
    const failures = runner.logs.flatMap(({ json }) =>
      json?.level === 'ERROR' ? String(json.detail ?? json.message) : [],
    );
    const kinds = countBy(failures, (text) => text.replace(/\d+/g, 'N'));
    for (const [text, count] of Object.entries(kinds).slice(0, 8)) console.error(`  ${count} errors like: ${text}`);
    assert(lags().length > 0, 'no slot was due');
    return [
      figure('Slots of healthy members', lags().length),
      figure('Of these, late', lags().length - onTime.length, '', 0),
      figure('Late, of those due before the hang', lags(hangsAt / 1000).filter(isUndefined).length),
      figure('From slot to the end of its pass, median', median(onTime, Number), 's'),
      figure('From slot to the end of its pass, longest', largest(onTime, Number), 's'),
      figure(
        'Changes of health of healthy members',
        changes.filter(({ detail }) => !hanging.includes(String(detail.cluster))).length,
        '',
        0,
      ),
      figure('Records of hanging members that never became False', downAfter.filter(Number.isNaN).length, '', 0),
      figure(
        'The last of the others became False after',
        largest(downAfter.filter(Number.isFinite), Number) / 1000,
        's',
      ),
      figure(
        'Messages that expired unserved',
        sumBy(runner.metrics(), ({ name }) => Number(name === 'MessagesExpired')),
      ),
      figure('Invocations that failed', invocations.filter(({ error }) => error).length, '', 0),
      figure(
        'Peak RSS of a container',
        largest(invocations, ({ peakRssMb }) => peakRssMb),
        'MB',
        memoryMb,
      ),
      figure('Most file descriptors seen in a container', mostFiles(), '', LAMBDA_OPEN_FILES),
      figure('Containers started', invocations.filter(({ init }) => init).length),
      ...loadFigures('Before the hang', loadBefore, before, memberMinutes),
      ...loadFigures('After it', loadAfter, after, memberMinutes),
    ];
  });
}

/** Where the machine's time went. An invocation counts where it began. */
function loadFigures(title: string, load: Load, invocations: InvocationRecord[], memberMinutes: number): Figure[] {
  const busyMs = load.totalMs - load.idleMs;
  const parts = {
    'the functions': sumBy(invocations, cpuMsOf),
    "the hub's API server": load.hubMs,
    "the members' API server": load.memberMs,
    'the relays and queues': load.benchmarkMs,
  };
  const shares = Object.entries({ ...parts, 'etcd and the rest': busyMs - sum(Object.values(parts)) });
  return [
    figure(`${title}: the machine was busy`, (100 * busyMs) / load.totalMs, '%'),
    ...shares.map(([part, ms]) => figure(`${title}: a member-minute's CPU in ${part}`, ms / memberMinutes, 'ms')),
    figure(`${title}: a member-minute's hub requests`, load.hubRequests / memberMinutes, 'each'),
    figure(`${title}: containers used`, new Set(invocations.map(({ pid }) => pid)).size),
  ];
}

/** The slots come from the schedule's own arithmetic, so one that was never sent or run counts as late too. */
function lagsOf(
  { logs }: TestRunner,
  { names, config }: BenchFleet,
  healthy: string[],
  from: number,
  to: number,
): (number | undefined)[] {
  const shards = shardCount(names.length);
  return SHARDED_FUNCTIONS.flatMap((name) => {
    const { period, result } = PASSES[name];
    const ends = passEnds(logs, name, result);
    return [...Map.groupBy(healthy, (member) => shardOf(member, shards))].flatMap(([shard, members]) =>
      slotsBetween(`${SHARDED[name]}/#${shard}`, config.periods[period], from, to).flatMap((slot) =>
        members.map((member) => lagSeconds(slot, ends.get(member) ?? [])),
      ),
    );
  });
}
