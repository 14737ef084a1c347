import type { Cluster } from '../kube/cluster.ts';
import type { Endpoint } from '../kube/endpoint.ts';
import type { Log } from '../log.ts';
import type { RecordMetric } from '../metrics.ts';
import type { Config, MemberClusternet } from './config-schema.ts';

/** What a client is bound to: the deadline, the logger and the dry-run switch of one pass. */
export interface Scope {
  signal: AbortSignal;
  dryRun: boolean;
  log: Log;
  metric: RecordMetric;
}

export interface Member {
  name: string;
  /** "listed", or the discovery source that found it. */
  origin: string;
  clusternet?: MemberClusternet;
  /** Reads the credentials, through a cache unless `fresh`. Throws a CredentialsError. */
  loadEndpoint(scope: Scope, fresh: boolean): Promise<Endpoint>;
}

export interface MemberList {
  /** Sorted by name. */
  members: Member[];
  /** Discovery sources that failed and names that collide. While there is one, the list may be incomplete. */
  problems: { key: string; error: Error }[];
}

/** Which clusters there are and how to reach them. Clients load their credentials on first use. */
export interface Fleet {
  readonly config: Config;
  hub(scope: Scope): Cluster;
  connect(member: Member, scope: Scope): Cluster;
  members(scope: Scope): Promise<MemberList>;
  /** Undefined only when the name is surely no member; throws when a failed source leaves that open. */
  member(name: string, scope: Scope): Promise<Member | undefined>;
}
