import { setMaxListeners } from 'node:events';
import { Chance } from './chance.ts';
import { type Findings, Judge } from './checks/judge.ts';
import { wrongRecords } from './checks/recovery.ts';
import { secondsIn } from './evidence.ts';
import { ALL_FAULTS, runFaults } from './faults/all.ts';
import { Network } from './faults/network.ts';
import type { Stage } from './faults/stage.ts';
import { measureQueues, measureStalls } from './measure.ts';
import { RECOVERY_SECONDS } from './pace.ts';
import { type Rig, type RigOptions, withRig } from './rig.ts';
import { clock, FOREVER, pause, repeat, waitFor } from './waiting.ts';

const PROGRESS_SECONDS = 30;
const WARM_UP_ROUNDS = 10;

export interface SoakOptions extends RigOptions {
  seed: string;
  progress: (line: string) => void;
  /** Ends the run early, with what it has found so far. */
  interruption: AbortSignal;
}

export interface Outcome {
  /** How often each kind of fault hit something. */
  faults: Record<string, number>;
  findings: Findings;
  invocations: number;
  /** How long the proxies stood still, and SQS and the bus with them, which counts as an outage of all. */
  stalledSeconds: number;
  /** From the end of the last fault until every record was right. */
  recoverySeconds: number | undefined;
}

/** With a `bug`, it ends as soon as the check that should catch it has. */
export function soak(options: SoakOptions): Promise<Outcome> {
  const { pace, bug, seed, log, progress, interruption } = options;
  progress('Starting a hub and three members');
  return withRig(options, async (rig, end) => {
    const { world, runner, evidence } = rig;
    const judge = new Judge(world, evidence);
    const faults = Object.fromEntries(ALL_FAULTS.map((fault) => [fault, 0]));
    const fired = (fault: string): void => {
      faults[fault] = (faults[fault] ?? 0) + 1;
      log(`${clock(Date.now())} fault: ${fault}`);
    };
    const faultsOver = new AbortController();
    const signal = AbortSignal.any([faultsOver.signal, end]);
    setMaxListeners(0, signal);
    const stage: Stage = { world, runner, evidence, pace, chance: new Chance(seed), signal, fired };
    const network = new Network(stage);
    let recoverySeconds: number | undefined;

    // These two can be judged only once the faults are over.
    const hunted = bug?.check === 'lost-events' || bug?.check === 'recovery' ? undefined : bug?.check;
    const isCaught = (): boolean => hunted !== undefined && judge.findings()[hunted].violations.length > 0;
    const isComplete = (): boolean => !hunted && gapsIn({ faults, findings: judge.findings() }).length === 0;

    const wholeRun = async (): Promise<void> => {
      await warmUp(rig);
      progress('Every record is right; the faults begin');
      await runFaults(stage, { network, isComplete, endFaults: () => faultsOver.abort(), end });
      progress('The faults are over');
      recoverySeconds = await recover(rig, judge, !pace.isShort, end);
      // An event that a killed handler held comes back when its visibility ends.
      const longestSeconds = Math.max(...runner.functions.map(({ queue }) => queue.visibilitySeconds)) + 45;
      await waitFor(() => judge.findings()['lost-events'].violations.length === 0, longestSeconds, end);
    };
    const report = (): void => progress(summary(faults, rig, judge.findings()));

    await Promise.race([
      wholeRun(),
      rig.watching,
      measureQueues(rig, end),
      measureStalls(rig, end),
      repeat(end, () => PROGRESS_SECONDS, report),
      waitFor(() => interruption.aborted || isCaught(), FOREVER, end),
    ]);
    const [{ invocations }, stalledSeconds] = [evidence, secondsIn(evidence.stalls)];
    return { faults, findings: judge.findings(), invocations, stalledSeconds, recoverySeconds };
  });
}

/** Manual runs with no fault, since a first look at a Hybridnet peer needs no confirmation. */
async function warmUp({ world, runner }: Rig): Promise<void> {
  const wrong = (): string[] => wrongRecords(world.history, 1).wrong;
  for (let round = 0; round < WARM_UP_ROUNDS; round++) {
    await Promise.all(runner.functions.map(({ name }) => runner.invoke(name)));
    if (await waitFor(() => wrong().length === 0, 0.5)) return;
  }
  throw new Error(`records are wrong before any fault: ${wrong().join('; ')}`);
}

async function recover(
  { world }: Rig,
  judge: Judge,
  watchesOn: boolean,
  end: AbortSignal,
): Promise<number | undefined> {
  const since = Date.now();
  const elapsedSeconds = (): number => (Date.now() - since) / 1000;
  const isRight = await waitFor(() => wrongRecords(world.history, since).wrong.length === 0, RECOVERY_SECONDS, end);
  const seconds = isRight ? elapsedSeconds() : undefined;
  if (watchesOn) await pause(RECOVERY_SECONDS - elapsedSeconds(), end);
  if (end.aborted) return undefined;
  const { compared, wrong } = wrongRecords(world.history, since);
  judge.recovery.seen['values compared with their source'] = compared;
  judge.recovery.violations.push(...wrong);
  return seconds;
}

function summary(faults: Outcome['faults'], { world, evidence }: Rig, findings: Findings): string {
  const { 'lost-events': events, ...settled } = findings;
  const violations = Object.values(settled).flatMap((finding) => finding.violations);
  return [
    `${evidence.invocations} invocations`,
    `${Object.values(faults).reduce((sum, count) => sum + count)} faults`,
    `${world.history.changes.length} stored versions`,
    `${events.seen['changes of health']} changes of health (${events.violations.length} not yet published)`,
    `${violations.length} violations${violations[0] ? `, such as: ${violations[0]}` : ''}`,
  ].join(', ');
}

/** The faults that never fired and the things that a check never saw: about those, the run proves nothing. */
export function gapsIn({ faults, findings }: Pick<Outcome, 'faults' | 'findings'>): string[] {
  return [faults, ...Object.values(findings).map(({ seen }) => seen)]
    .flatMap((counts) => Object.entries(counts))
    .flatMap(([what, count]) => (count === 0 ? [what] : []));
}
