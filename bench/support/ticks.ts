import { startOfMinute } from '../../infra/local/runner/eventbridge.ts';
import type { TestRunner } from '../../test/support/test-runner.ts';
import type { Rig } from './rig.ts';
import { pause } from './waiting.ts';

/**
 * Ticks each minute as EventBridge does, and gives the time at which the first planned minute starts. The runner's own
 * schedule begins with slots that are overdue: a burst that a stack meets once, and that no month should be scaled from.
 */
export async function startTicks(rig: Rig, runner: TestRunner): Promise<number> {
  const from = Number(startOfMinute(Date.now() + 15_000)) + 60_000;
  const stopping = new AbortController();
  rig.onStop(() => stopping.abort());
  const tickAll = (minute: number): Promise<unknown> =>
    Promise.all(runner.functions.map(({ name }) => runner.tick(name, minute)));
  await tickAll(from - 60_000);
  void (async () => {
    for (let minute = from; !stopping.signal.aborted; minute += 60_000) {
      await pause((minute - Date.now()) / 1000, stopping.signal);
      void tickAll(minute);
    }
  })();
  return from;
}
