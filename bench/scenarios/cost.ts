import assert from 'node:assert/strict';
import { range, sum, sumBy } from 'es-toolkit';
import { installCrds } from '../../infra/local/clusters/install-crds.ts';
import type { LogLine } from '../../infra/local/runner/container.ts';
import { OWN_NAMESPACE } from '../../lib/members/discovery/joined.ts';
import { AWS_KEEP_SECONDS } from '../../lib/secrets/store.ts';
import { azureFleetSandbox } from '../../systems/azure-fleet/sandbox.ts';
import { fixedCost, invocationsOf, isIn, monthlyCost, type Run } from '../support/bill.ts';
import { assertHeld, atLambdaShare, billedMs } from '../support/cpu-share.ts';
import { cpuMsOf, type Figure, figure, largest } from '../support/figures.ts';
import { addFleet, type BenchFleet, NODES, type Site, type Source, settle, startSite } from '../support/fleet.ts';
import { assertHealth, assertReported } from '../support/hub.ts';
import { messagesOf, passesOf, SHARDED_FUNCTIONS } from '../support/messages.ts';
import { MINUTES_PER_MONTH, PRICES } from '../support/prices.ts';
import { startReceiver } from '../support/receiver.ts';
import { Rig } from '../support/rig.ts';
import { startTicks } from '../support/ticks.ts';
import { pause } from '../support/waiting.ts';

const MEMBERS = 100;
const DELAY_MS = 10;
/** As long as anything is cached, so that the run has its true share of reads. */
const MINUTES = AWS_KEEP_SECONDS / 60;
const TRIALS: { source: Source; target: number; hasAlerts?: boolean }[] = [
  { source: 'hubSecret', target: 0.05 },
  { source: 'hubSecret', target: 0.05, hasAlerts: true },
  { source: 'eks', target: 0.05 },
  { source: 'secretsManager', target: 0.1 },
];
const WITH_ALERTS = 'alerts';
const UNSHARDED = ['heartbeat', 'mirror-manifests'];
const MIRRORED = 10;
/** One fleet's cold containers take two cores' worth of shares, so the fleets start in turn. */
const STAGGER_SECONDS = 60;
/** Lets the invocations that began in a run end. */
const WIND_DOWN_SECONDS = 15;

/** One fleet for each source of credentials, and one with alerts. They mostly wait, so they run side by side. */
export function cost(minutes = MINUTES): Promise<Figure[]> {
  return Rig.run(async (rig) => {
    const site = await startSite(rig, { delayMs: DELAY_MS });
    const receiver = await startReceiver(rig);
    await site.hub.admin.ensureNamespace(OWN_NAMESPACE);
    const trials = [];
    for (const { source, target, hasAlerts } of TRIALS) {
      const fleet = await addFleet(site, source, MEMBERS, hasAlerts ? withAlerts(site, receiver.url) : {});
      await settle(site, fleet);
      trials.push({ title: hasAlerts ? `${source} with alerts` : source, target, fleet });
    }
    const figures = trials.map(async ({ title, target, fleet }, index) => {
      const bytes = (): number => sumBy([fleet.hubRelay, ...fleet.relays.values()], (relay) => relay.bytes);
      await pause(index * STAGGER_SECONDS);
      const bytesBefore = bytes();
      const run = await runFromCold(site, fleet, minutes);
      const bytesEach = (bytes() - bytesBefore) / MEMBERS / (minutes + WIND_DOWN_SECONDS / 60);
      await assertReported(site.hub, fleet.names, NODES, run.from + (minutes - 2) * 60_000);
      await assertHealth(site.hub, fleet.name, fleet.names, 'True');
      assertEveryPassRan(run, fleet, SHARDED_FUNCTIONS, 3);
      const own = memberFigures(title, site, fleet, run, SHARDED_FUNCTIONS, { target, perMinute: 0.15 });
      if (fleet.name === WITH_ALERTS) own.push(figure(`${title}: requests to receivers`, receiver.heard.length, '', 0));
      own.push(
        ...shardLogFigures(title, run),
        figure(`${title}: cluster traffic for a member-minute`, bytesEach / 1000, 'kB'),
        figure(
          `${title}: that through a NAT gateway, a month`,
          bytesEach * MINUTES_PER_MONTH * PRICES.natGatewayByte,
          '$',
        ),
      );
      return index === trials.length - 1 ? [...own, ...fixedCost(run, UNSHARDED)] : own;
    });
    return (await Promise.all(figures)).flat();
  });
}

/** A pager and a chat, whose secrets are in Secrets Manager. */
function withAlerts({ aws }: Site, url: string): Parameters<typeof addFleet>[3] {
  const secret = (name: string, value: string): object => {
    aws.secrets.set(`${WITH_ALERTS}/${name}`, value);
    return { secretsManager: `${WITH_ALERTS}/${name}` };
  };
  const alerts = [
    { name: 'pager', pagerduty: { routingKey: secret('pager', '0'.repeat(32)), url } },
    { name: 'chat', slack: { url: secret('chat', url) } },
  ];
  return { name: WITH_ALERTS, systems: () => ({ ocm: {}, clusterProfile: { namespace: WITH_ALERTS }, alerts }) };
}

/** `heartbeat` at a period of 60 s, and one mirror from the hub to every member. */
export function costUnsharded(minutes = MINUTES): Promise<Figure[]> {
  return Rig.run(async (rig) => {
    const site = await startSite(rig, { delayMs: DELAY_MS });
    const { hub, member } = site;
    const namespace = 'platform';
    const configMaps = `/api/v1/namespaces/${namespace}/configmaps`;
    const systems = (to: string[]): object => ({
      fleet: {},
      mirrors: [{ name: 'settings', resource: 'v1/configmaps', namespace, from: 'hub', to }],
    });
    const fleet = await addFleet(site, 'hubSecret', MEMBERS, { systems });
    const clusters = { hub, members: fleet.names.map((name) => ({ ...member, name })) };
    await installCrds(hub.admin, 'fleet');
    await azureFleetSandbox.seed(clusters, { periodSeconds: 60, installCrds: async () => {} });
    for (const { admin } of [hub, member]) await admin.ensureNamespace(namespace);
    for (const n of range(MIRRORED))
      await hub.admin.create(configMaps, { metadata: { name: `map-${n}` }, data: { n: 'x' } });
    const first = await fleet.start({ schedules: false });
    await first.invoke('mirror-manifests', { cluster: fleet.names[0] });
    await first.stop();

    const run = await runFromCold(site, fleet, minutes);
    assert.equal((await member.admin.list(configMaps)).length, MIRRORED);
    for (const name of fleet.names) {
      const { writtenAt = '' } = (await azureFleetSandbox.read(name, clusters)) ?? {};
      assert(Date.parse(writtenAt) > run.from + (minutes - 2) * 60_000, `${name} has no recent heartbeat`);
    }
    return UNSHARDED.flatMap((name) => {
      assertEveryPassRan(run, fleet, [name], 1);
      return memberFigures(name, site, fleet, run, [name]);
    });
  });
}

async function runFromCold({ rig }: Site, { start, config }: BenchFleet, minutes: number): Promise<Run> {
  // Slots are spread over the period and there is no batching window, so on AWS few messages share an invocation.
  const runner = await start({ batchSize: 1, schedules: false, ...atLambdaShare(rig) });
  const from = await startTicks(rig, runner);
  await pause((from - Date.now()) / 1000 + minutes * 60 + WIND_DOWN_SECONDS);
  await runner.stop();
  assertHeld(runner.invocations, config.aws.memoryMb);
  return { runner, config, from, minutes };
}

function assertEveryPassRan(run: Run, { names }: BenchFleet, functions: string[], perMinute: number): void {
  const passes = invocationsOf(run, functions).flatMap((each) => passesOf(each, names));
  const served = passes.filter(
    ({ reconciler, key }) => reconciler !== 'alerts' && names.includes(key.slice(key.indexOf('/') + 1)),
  ).length;
  // Jitter may move a slot past the end of the run.
  assert(served >= 0.98 * perMinute * names.length * run.minutes, `only ${served} passes ran`);
  const expired = run.runner.metrics().filter(({ name }) => name === 'MessagesExpired').length;
  assert.equal(expired, 0, `${expired} messages expired unserved`);
}

/**
 * What the function itself logs, beside Lambda's three lines. One API server stands for every member, so each renewal of
 * an inventory says that its cluster is listed twice. Those lines are billed, and counted apart.
 */
function shardLogFigures(title: string, run: Run): Figure[] {
  const logs = Map.groupBy(run.runner.logs, ({ requestId }) => requestId);
  const shards = invocationsOf(run, SHARDED_FUNCTIONS).filter((each) => messagesOf(each)[0]?.kind === 'shard');
  const kindOf = ({ json, text }: LogLine): string =>
    json?._aws ? 'metric' : /; lastObservedTime; the same cluster as /.test(text) ? 'twin' : 'line';
  const most = (kind: string): number =>
    largest(shards, ({ requestId }) => (logs.get(requestId) ?? []).filter((line) => kindOf(line) === kind).length);
  return [
    figure(`${title}: most log lines of a shard`, most('line'), '', 1),
    figure(`${title}: most lines about the one API server`, most('twin')),
    figure(`${title}: most metric records of a shard`, most('metric'), '', 1),
  ];
}

function memberFigures(
  title: string,
  { aws }: Site,
  { name, names }: BenchFleet,
  run: Run,
  functions: string[],
  { target, perMinute }: { target?: number; perMinute?: number } = {},
): Figure[] {
  const invocations = invocationsOf(run, functions);
  const memberMinutes = names.length * run.minutes;
  const firstAt = Math.min(...run.runner.invocations.map(({ startedAt }) => Number(startedAt)));
  const reads = aws.secretReads.filter(
    (read) => read.name.startsWith(`${name}/`) && read.at >= firstAt && isIn(run, read.at),
  );
  const parts = Object.entries({
    ...monthlyCost(run, functions),
    'Secrets Manager calls': (reads.length * PRICES.secretRead * MINUTES_PER_MONTH) / run.minutes,
  }).map(([part, usd]) => figure(`${title}: ${part}`, usd / names.length, '$'));
  const messages = sumBy(invocations, (each) => messagesOf(each).length);
  const errors = run.runner.logs.filter((line) => functions.includes(line.function) && line.json?.level === 'ERROR');
  if (errors[0]) console.error(`  ${title}: the first error was ${errors[0].text}`);
  return [
    figure(`${title}: errors`, errors.length + invocations.filter(({ error }) => error).length, '', 0),
    figure(`${title}: cold starts`, invocations.filter(({ init }) => init).length),
    figure(`${title}: messages for a member-minute`, messages / memberMinutes, 'each', perMinute),
    figure(`${title}: invocations for a member-minute`, invocations.length / memberMinutes, 'each', perMinute),
    figure(`${title}: CPU for a member-minute`, sumBy(invocations, cpuMsOf) / memberMinutes, 'ms'),
    figure(
      `${title}: billed for a member-minute`,
      sumBy(invocations, (each) => billedMs(each, run.config.aws.memoryMb)) / memberMinutes,
      'ms',
    ),
    ...parts,
    figure(`${title}: a member, a month`, sum(parts.map(({ value }) => value)), '$', target),
  ];
}
