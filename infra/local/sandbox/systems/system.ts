import type { LocalCluster } from '../../clusters/cluster.ts';
import type { Cell } from '../table.ts';

export interface Clusters {
  hub: LocalCluster;
  members: LocalCluster[];
}

/** A system's piece of fleetbeat.yaml. */
export interface Settings {
  topLevel: object;
  /** Added to the entries of `members`, by name. */
  perMember?: Record<string, object>;
}

export interface HubSystem {
  /** The heading of its column. */
  title: string;
  /** Installs its CRDs, and creates what the real system would have. */
  seed(clusters: Clusters, periodSeconds: number): Promise<Settings>;
  /** What the hub's records say of a member; undefined if it takes no part. `--once` waits for every cell to be good. */
  read(member: string, clusters: Clusters): Promise<Cell | undefined>;
}

export interface WithConditions {
  conditions?: { type: string; status: string }[];
}

export const NOT_REPORTED: Cell = { text: 'not reported yet', tone: 'waiting' };
export const NO_RECORD: Cell = { text: 'no record on the hub', tone: 'bad' };

export function statusOf(status: WithConditions | undefined, type: string): string | undefined {
  return status?.conditions?.find((condition) => condition.type === type)?.status;
}
