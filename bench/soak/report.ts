import type { Outcome } from './soak.ts';

const MOST_VIOLATIONS_SHOWN = 10;

const counted = (counts: Record<string, number>): string[] =>
  Object.entries(counts).map(([what, count]) => `${count} ${what}`);

/** The faults that never fired and the things that a check never saw: about those, the run proves nothing. */
export function gapsIn({ faults, findings }: Outcome): string[] {
  return [faults, ...Object.values(findings).map(({ seen }) => seen)]
    .flatMap((counts) => Object.entries(counts))
    .flatMap(([what, count]) => (count === 0 ? [what] : []));
}

export function describeOutcome({ faults, findings, invocations, recoverySeconds }: Outcome): string {
  const checks = Object.entries(findings).flatMap(([name, { seen, violations }]) => [
    `${violations.length > 0 ? `FAILED ${name}, ${violations.length} times` : `ok ${name}`}: ${counted(seen).join(', ')}`,
    ...violations.slice(0, MOST_VIOLATIONS_SHOWN).map((violation) => `    ${violation}`),
  ]);
  return [
    `${invocations} invocations met these faults: ${counted(faults).join(', ')}.`,
    '',
    ...checks,
    ...(recoverySeconds === undefined
      ? []
      : [`Every record was right ${recoverySeconds.toFixed(1)} s after the last fault.`]),
  ].join('\n');
}
