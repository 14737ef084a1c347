import { TerminalError } from '../errors.ts';

const ALWAYS_ALLOWED = 5;

export interface Prune {
  deletions: number;
  /** How many objects are ours in all. */
  owned: number;
  /** Replaces the default limit. */
  maxPrune: number | undefined;
  /** Where in the configuration `maxPrune` goes. */
  setting: string;
}

/** A source that is suddenly almost empty is more often a mistake than a wish, so a large prune needs consent. */
export function pruneRefusal({ deletions, owned, maxPrune, setting }: Prune): TerminalError | undefined {
  if (deletions <= (maxPrune ?? Math.max(ALWAYS_ALLOWED, owned / 2))) return undefined;
  return new TerminalError(
    `deleting ${deletions} of ${owned} objects is over the prune limit, so none was deleted. ` +
      `If it is intended, set maxPrune: ${deletions} on ${setting}`,
  );
}
