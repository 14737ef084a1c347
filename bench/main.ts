// Usage: npm run bench [-- SCENARIO...]. docs/performance.md gives the method of each.
import { availableParallelism, cpus, loadavg } from 'node:os';
import { coldStart } from './scenarios/cold-start.ts';
import { cost, costUnsharded } from './scenarios/cost.ts';
import { detection, detectionDefaults } from './scenarios/detection.ts';
import { hanging } from './scenarios/hanging.ts';
import { hybridnetScale } from './scenarios/hybridnet-scale.ts';
import { halfFleet, lambdaShare, largeFleet, quarterFleet } from './scenarios/large-fleet.ts';
import { mirrorFanOut } from './scenarios/mirror-fan-out.ts';
import { mirrorMemory } from './scenarios/mirror-memory.ts';
import { mirrorScale } from './scenarios/mirror-scale.ts';
import { nodeList } from './scenarios/node-list.ts';
import { profile, profileTick } from './scenarios/profile.ts';
import { tick } from './scenarios/tick.ts';
import { warmPass } from './scenarios/warm-pass.ts';
import { type Figure, isMissed, lineOf } from './support/figures.ts';

const SCENARIOS = new Map<string, () => Promise<Figure[]>>([
  ['node-list', nodeList],
  ['warm-pass', warmPass],
  ['cold-start', coldStart],
  ['large-fleet', largeFleet],
  ['half-fleet', halfFleet],
  ['quarter-fleet', quarterFleet],
  ['lambda-share', lambdaShare],
  ['tick', tick],
  ['detection', detection],
  ['detection-defaults', detectionDefaults],
  ['hanging', hanging],
  ['cost', cost],
  ['cost-unsharded', costUnsharded],
  ['profile', profile],
  ['profile-tick', profileTick],
  ['mirror-scale', mirrorScale],
  ['mirror-fan-out', mirrorFanOut],
  ['mirror-memory', mirrorMemory],
  ['hybridnet-scale', hybridnetScale],
]);

const wanted = process.argv.slice(2);
const unknown = wanted.find((name) => !SCENARIOS.has(name));
if (unknown !== undefined) {
  console.error(
    `There is no scenario "${unknown}". Name any of these, or none for all: ${[...SCENARIOS.keys()].join(', ')}.`,
  );
  process.exit(2);
}

const load = loadavg()[0]?.toFixed(1);
console.log(`Node ${process.versions.node}, ${availableParallelism()} cores of ${cpus()[0]?.model}, load ${load}`);
const misses: string[] = [];
for (const [name, run] of SCENARIOS) {
  if (wanted.length > 0 && !wanted.includes(name)) continue;
  console.log(`\n${name}`);
  try {
    const figures = await run();
    for (const figure of figures) console.log(`  ${lineOf(figure)}`);
    misses.push(...figures.filter(isMissed).map(({ title }) => `${name}: ${title}`));
  } catch (error) {
    console.error(error);
    misses.push(`${name}: it gave no figures`);
  }
}
console.log(misses.length > 0 ? `\nMissed:\n  ${misses.join('\n  ')}` : '\nEvery target holds.');
process.exit(misses.length > 0 ? 1 : 0);
