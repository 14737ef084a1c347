import type { Outcome } from './soak.ts';

const MOST_VIOLATIONS_SHOWN = 10;

const counted = (counts: Record<string, number>): string[] =>
  Object.entries(counts).map(([what, count]) => `${count} ${what}`);

export function describeOutcome({ faults, findings, invocations, stalledSeconds, recoverySeconds }: Outcome): string {
  const checks = Object.entries(findings).flatMap(([name, { seen, violations }]) => [
    `${violations.length > 0 ? `FAILED ${name}, ${violations.length} times` : `ok ${name}`}: ${counted(seen).join(', ')}`,
    ...violations.slice(0, MOST_VIOLATIONS_SHOWN).map((violation) => `    ${violation}`),
  ]);
  return [
    `${invocations} invocations met these faults: ${counted(faults).join(', ')}.`,
    `The proxies stalled for ${stalledSeconds.toFixed(1)} s.`,
    '',
    ...checks,
    ...(recoverySeconds === undefined
      ? []
      : [`Every record was right ${recoverySeconds.toFixed(1)} s after the last fault.`]),
  ].join('\n');
}
