import { beforeAll, describe, expect, it } from 'vitest';
import { ALL_FAULTS } from '../../bench/soak/faults/all.ts';
import { SHORT } from '../../bench/soak/pace.ts';
import { type Outcome, soak } from '../../bench/soak/soak.ts';

describe('npm run soak -- --short --seed 1', () => {
  let outcome: Outcome;
  beforeAll(async () => {
    outcome = await soak({ seed: '1', pace: SHORT, log: () => {}, progress: () => {} });
  }, 480_000);

  it('hits fleetbeat with every kind of fault', () => {
    expect(Object.keys(outcome.faults)).toEqual(ALL_FAULTS);
    expect(ALL_FAULTS.filter((fault) => outcome.faults[fault] === 0)).toEqual([]);
  });

  it.each([
    ['false-alarms', 'records no healthy member as unhealthy'],
    ['stale-writes', 'never replaces a newer observation with an older one'],
    ['wrong-deletes', 'deletes nothing that should stay'],
    ['lost-fields', "keeps other writers' fields"],
    ['lost-events', 'publishes every change of health'],
    ['queue-growth', 'keeps the queues bounded'],
    ['leaks', 'shows no credential'],
    ['recovery', 'has every record right again'],
  ])('%s: %s', (check) => {
    const { seen, violations } = outcome.findings[check];
    expect(violations).toEqual([]);
    expect(Object.keys(seen)).not.toEqual([]);
    expect(Object.keys(seen).filter((what) => seen[what] === 0)).toEqual([]);
  });
});
