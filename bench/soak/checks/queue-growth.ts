import { sumBy, uniq } from 'es-toolkit';
import { clock } from '../../support/waiting.ts';
import { minuteOf, windowOf } from '../evidence.ts';
import { type CheckResult, type Facts, type Planning, type Rules, wasStarved } from '../facts.ts';

/** The faults double one message in ten. */
const MOST_PER_SLOT = 1.5;
/** Three minutes are on the queue at once at most: the last, whose slots may still wait, this one and the next. */
const MOST_MINUTES = 3;
/** With doubled ticks, and plans that were made again. */
const MOST_COPIES = 3;
/** Intents, retries and requests, for each member. */
const OTHER_MESSAGES = 30;
/** A run this long is inconclusive unless it has judged each function's queue. */
const LONG_RUN_MINUTES = 10;

/**
 * A queue holds what its ticks asked for: in minutes whose plan met no fault, well under two messages for each slot of
 * each tick. At no moment is it over a fixed bound, and it gives no message up as a dead letter.
 */
export function queueGrowth({ samples, plannings, stalls }: Facts, { slotsPerSecond, neighbours }: Rules): CheckResult {
  const seen = { 'slots planned': 0, 'messages for them': 0 };
  const judged: Record<string, number> = {};
  const exempt = { 'minutes whose plan met a fault': 0 };
  const [violations, excused]: [string[], string[]] = [[], []];
  for (const [name, perSecond] of Object.entries(slotsPerSecond)) {
    const own = samples.filter((sample) => sample.function === name);
    const byWindow = Map.groupBy(
      plannings.filter((each) => each.function === name),
      ({ window }) => window.from,
    );
    const byMinute = Map.groupBy(own, ({ at }) => minuteOf(at));
    const planningsIn = (minute: number): Planning[] => byWindow.get(windowOf(minute).from) ?? [];
    const minutes = uniq(own.filter(({ scheduled }) => scheduled > 0).map(({ at }) => minuteOf(at)));
    const clean = minutes.filter((minute) => !planningsIn(minute).some(({ isRepeat }) => isRepeat));
    const slots = sumBy(clean, (minute) => planningsIn(minute).length * 60 * perSecond);
    const messages = sumBy(clean, (minute) =>
      Math.max(...(byMinute.get(minute) ?? []).map(({ scheduled }) => scheduled)),
    );
    seen['slots planned'] += Math.round(slots);
    seen['messages for them'] += messages;
    exempt['minutes whose plan met a fault'] += minutes.length - clean.length;
    if (minutes.length >= LONG_RUN_MINUTES) judged[`minutes judged for ${name}`] = clean.length;
    if (messages > MOST_PER_SLOT * slots)
      violations.push(`the queue of ${name} got ${messages} messages for ${Math.round(slots)} slots`);

    const bound = Math.round(MOST_COPIES * MOST_MINUTES * 60 * perSecond + OTHER_MESSAGES * neighbours.size);
    const [over, dead] = [own.find(({ total }) => total > bound), own.find(({ dead }) => dead > 0)];
    if (over)
      (wasStarved({ from: over.at - MOST_MINUTES * 60_000, until: over.at }, stalls) ? excused : violations).push(
        `${clock(over.at)} the queue of ${name} holds ${over.total}, and its bound is ${bound}`,
      );
    if (dead) violations.push(`${clock(dead.at)} ${name} has a dead letter`);
  }
  return { seen: { ...seen, ...judged }, violations, excused, exempt };
}
