import { sumBy } from 'es-toolkit';
import { alarmResources } from '../../infra/aws/alarms.ts';
import type { InvocationRecord } from '../../infra/local/runner/lambda.ts';
import type { Config } from '../../lib/config/schema.ts';
import type { TestRunner } from '../../test/support/test-runner.ts';
import { billedMs } from './cpu-share.ts';
import { type Figure, figure } from './figures.ts';
import { IDLE_POLLS_PER_MINUTE, loggedBytes, MINUTES_PER_MONTH, PRICES, platformLines } from './prices.ts';

/** What a runner did from its start, with every container cold, until `minutes` after its first slots began at `from`. */
export interface Run {
  runner: TestRunner;
  config: Config;
  from: number;
  minutes: number;
}

export function isIn({ from, minutes }: Run, time: Date | number): boolean {
  return Number(time) < from + minutes * 60_000;
}

export function invocationsOf(run: Run, functions: string[]): InvocationRecord[] {
  return run.runner.invocations.filter((each) => functions.includes(each.function) && isIn(run, each.startedAt));
}

/** USD for `functions`, had the run been repeated for a month. Nothing that it did is left out. */
export function monthlyCost(run: Run, functions: string[]): Record<string, number> {
  const { runner, config, minutes } = run;
  const { memoryMb } = config.aws;
  const invocations = invocationsOf(run, functions);
  const logs = Map.groupBy(runner.logs, ({ requestId }) => requestId);
  const lines = invocations.flatMap((each) => [
    ...platformLines(each),
    ...(logs.get(each.requestId) ?? []).map(({ text }) => text),
  ]);
  const sent = runner.calls.filter((call) => functions.includes(call.function ?? '') && isIn(run, call.at));
  const calls = (service: string): number => sent.filter(({ action }) => action.startsWith(`${service}:`)).length;
  // The mapping receives each batch, and deletes it.
  const sqsCalls = calls('sqs') + 2 * invocations.filter(({ trigger }) => trigger === 'queue').length;
  const gbSeconds = (sumBy(invocations, (each) => billedMs(each, memoryMb)) / 1000) * (memoryMb / 1024);
  const monthly = MINUTES_PER_MONTH / minutes;
  return {
    'billed duration': gbSeconds * PRICES.gbSecond * monthly,
    'SQS and events': (sqsCalls * PRICES.sqsCall + calls('events') * PRICES.event) * monthly,
    'logs and metric records': sumBy(lines, loggedBytes) * PRICES.logByte * monthly,
    invocations: invocations.length * PRICES.invocation * monthly,
  };
}

/** What a stack costs whatever its members. `idle` are the functions that have nothing switched on. */
export function fixedCost(run: Run, idle: string[]): Figure[] {
  const { runner, config } = run;
  const alarmMetrics = JSON.stringify(alarmResources('bench', config)).split('"MetricName"').length - 1;
  const idlePolls = runner.functions.length * IDLE_POLLS_PER_MINUTE * MINUTES_PER_MONTH;
  const parts = [
    figure('Fixed: dashboard', PRICES.dashboardMonth, '$'),
    figure('Fixed: alarms', alarmMetrics * PRICES.alarmMetricMonth, '$'),
    figure('Fixed: metrics', new Set(runner.metrics().map(({ name }) => name)).size * PRICES.metricMonth, '$'),
    figure('Fixed: idle polling', idlePolls * PRICES.sqsCall, '$'),
    figure('Fixed: ticks of the functions that are off', sumBy(Object.values(monthlyCost(run, idle)), Number), '$'),
  ];
  return [
    ...parts,
    figure(
      'Fixed, a month, with no NAT gateway or endpoint',
      sumBy(parts, ({ value }) => value),
      '$',
    ),
    figure('In a VPC: a NAT gateway', (PRICES.natGatewayHour * MINUTES_PER_MONTH) / 60, '$'),
    figure('In a VPC: an interface endpoint in one zone', (PRICES.endpointHour * MINUTES_PER_MONTH) / 60, '$'),
  ];
}
