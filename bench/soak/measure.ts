import { HEALTH } from './pace.ts';
import type { Rig } from './rig.ts';
import { repeat } from './waiting.ts';
import { MEMBERS } from './world/world.ts';

const STEP_MS = 100;
/** A request on a new connection needs several turns of the proxy's event loop, all within the probe's limit. */
const STALL_MS = (HEALTH.timeoutSeconds * 1000) / 8;

export function measureQueues({ runner, evidence }: Rig, end: AbortSignal): Promise<void> {
  const step = async (): Promise<void> => {
    evidence.depths.push(...(await runner.depths()).map((depth) => ({ ...depth, at: Date.now() })));
  };
  return repeat(end, () => 1, step);
}

/** On an overloaded machine this process stalls, and the proxies with it. The members then really do not answer. */
export function measureStalls({ evidence }: Rig, end: AbortSignal): Promise<void> {
  let lastAt = Date.now();
  const step = (): void => {
    const now = Date.now();
    if (now - lastAt > STEP_MS + STALL_MS) {
      evidence.stalls.push({ endedAt: now, seconds: (now - lastAt - STEP_MS) / 1000 });
      for (let at = lastAt; at < now; at += STALL_MS) {
        for (const member of MEMBERS) evidence.probes.push({ member, at, fault: 'member', isAnswered: false });
      }
    }
    lastAt = now;
  };
  return repeat(end, () => STEP_MS / 1000, step);
}
