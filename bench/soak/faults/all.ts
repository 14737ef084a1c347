import { FOREVER, waitFor } from '../waiting.ts';
import { leaveAndJoin } from '../world/leave.ts';
import { writeAsOthers } from '../world/other-writers.ts';
import { changeSources } from '../world/sources.ts';
import { AWS_FAULTS, disturbAwsCalls, takeQueuesDown } from './aws.ts';
import { KILL_FAULT, killHandlers } from './kills.ts';
import { NETWORK_FAULTS, type Network } from './network.ts';
import { OUTAGE_FAULTS, Outages } from './outages.ts';
import { PROBE_FAULTS } from './probe-bursts.ts';
import { REQUEST_FAULTS } from './requests.ts';
import { rotateCredentials } from './rotation.ts';
import type { Stage } from './stage.ts';
import { keepTicking, requestPasses, startTicks, TICK_FAULTS } from './ticks.ts';

/** How much longer the faults may go on, on a slow machine, until each has fired and each check has had work. */
const OVERTIME_SECONDS = 60;

export const ALL_FAULTS = [
  ...TICK_FAULTS,
  ...AWS_FAULTS,
  KILL_FAULT,
  ...REQUEST_FAULTS,
  ...PROBE_FAULTS,
  ...NETWORK_FAULTS,
  ...OUTAGE_FAULTS,
];

export interface Controls {
  network: Network;
  isComplete: () => boolean;
  /** Aborts the stage's signal. */
  endFaults: () => void;
  /** The schedule goes on until this. */
  end: AbortSignal;
}

/** Runs every family of faults side by side, and resolves when the last fault has ended. */
export async function runFaults(stage: Stage, { network, isComplete, endFaults, end }: Controls): Promise<void> {
  const { world, pace, chance, signal } = stage;
  const own = (name: string): Stage => ({ ...stage, chance: chance.fork(name) });
  const endAt = Date.now() + pace.faultSeconds * 1000;
  const families = [
    disturbAwsCalls(own('aws')),
    changeSources(world, chance.fork('sources'), signal),
    writeAsOthers(world, chance.fork('others'), signal),
  ];
  void keepTicking(own('ticks'), await startTicks(stage), endAt, end);

  network.isFaulty = true;
  const outages = new Outages(own('outages'), network);
  const timeIsUp = async (): Promise<void> => {
    await waitFor(() => Date.now() >= endAt && outages.hasDoneEach, FOREVER, signal);
    await waitFor(isComplete, OVERTIME_SECONDS, signal);
    endFaults();
  };
  await Promise.all([
    ...families,
    outages.run(),
    takeQueuesDown(own('queues')),
    killHandlers(own('kills')),
    rotateCredentials(own('rotation')),
    requestPasses(own('requests')),
    leaveAndJoin(world, pace, signal),
    timeIsUp(),
  ]);
}
