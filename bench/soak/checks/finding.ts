export interface Finding {
  /** How much the check had to judge, by what it was. A zero means that the run proved nothing about that. */
  seen: Record<string, number>;
  violations: string[];
}
