import type { Cluster } from '../../../../lib/kube/cluster.ts';
import type { Kind, KubeObject } from '../../../../lib/kube/kinds.ts';

export interface Pair {
  /** The name of the RemoteCluster. */
  name: string;
  hub: { uuid: string; list<T extends KubeObject>(kind: Kind<T>): Promise<T[]> };
  member: Cluster;
  /** For a probe of the member. Its other requests have this limit already. */
  timeoutMs: number;
}

export interface Check {
  /** The type of its condition. */
  type: string;
  /**
   * Why the check fails, or undefined if it passes. The text goes into the status, so it quotes no response and is the
   * same each time. Let a failed request throw: the runner knows whose fault it is.
   */
  run(pair: Pair): Promise<string | undefined>;
}
