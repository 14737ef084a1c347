import { range, retry } from 'es-toolkit';
import pMap from 'p-map';
import { readDeployable } from '../../infra/aws/deployable.ts';
import { kubeconfigText, type LocalCluster } from '../../infra/local/clusters/cluster.ts';
import { installCrds } from '../../infra/local/clusters/install-crds.ts';
import type { Config } from '../../lib/config/schema.ts';
import type { Access } from '../../lib/members/access.ts';
import { shardCount } from '../../lib/runtime/slots.ts';
import { MOST_MARKS } from '../../systems/cluster-profile/check-clusters.ts';
import type { TestRunner, TestRunnerOptions } from '../../test/support/test-runner.ts';
import { type AwsServices, startAwsServices } from './aws-services.ts';
import { assertHealth, memberNames, registerWithOcm } from './hub.ts';
import { requestEvent, SHARDED_FUNCTIONS, shardEvent } from './messages.ts';
import { growTo } from './nodes.ts';
import type { Relay } from './relay.ts';
import { assertNoFailure, type Rig } from './rig.ts';

export const NODES = 10;

/** Where members' credentials are. `deploy` accepts each. */
export type Source = 'hubSecret' | 'eks' | 'secretsManager';

/** A hub, and one API server that stands for every member. */
export interface Site {
  rig: Rig;
  hub: LocalCluster;
  member: LocalCluster;
  aws: AwsServices;
  /** Added to every round trip to a cluster or to `aws`. */
  delayMs: number;
}

/** A configuration that `deploy` accepts. */
export interface Deployment {
  path: string;
  config: Config;
  start(options?: TestRunnerOptions): Promise<TestRunner>;
}

export interface BenchFleet extends Deployment {
  /** The prefix of its names, and the namespace of its profiles and Secrets. */
  name: string;
  names: string[];
  /** Each member has a port of its own, and so needs a connection of its own. */
  relays: Map<string, Relay>;
  hubRelay: Relay;
}

interface SiteOptions {
  delayMs?: number;
  nodes?: number;
  hubFlags?: string[];
  memberFlags?: string[];
}

interface FleetOptions {
  name?: string;
  systems?: (names: string[]) => object;
  /** Spares the machine the work of `hubRelay`, which then counts nothing. */
  isHubDirect?: boolean;
}

export async function startSite(
  rig: Rig,
  { delayMs = 0, nodes = NODES, hubFlags = [], memberFlags = [] }: SiteOptions = {},
): Promise<Site> {
  const aws = await startAwsServices(rig, delayMs);
  const { hub } = await rig.clusters(['hub'], [...aws.eksTokenFlags, ...hubFlags]);
  const { member } = await rig.clusters(['member'], [...aws.eksTokenFlags, ...memberFlags]);
  await installCrds(hub.admin, 'cluster-profile');
  await installCrds(member.admin, 'ocm-member');
  await growTo(member.admin, nodes);
  return { rig, hub, member, aws, delayMs };
}

/** Stores the way to `cluster` at `url`, and gives its entry in the configuration. `path` is "namespace/name". */
export async function storeAccess(
  { hub, aws }: Pick<Site, 'hub' | 'aws'>,
  source: Source,
  path: string,
  { url, ca, token }: Pick<LocalCluster, 'url' | 'ca' | 'token'>,
): Promise<Access> {
  const [namespace, name = ''] = path.split('/');
  if (source === 'eks') {
    aws.eksClusters.set(`${namespace}_${name}`, { url, ca });
    return { eks: { name: `${namespace}_${name}` } };
  }
  const value = kubeconfigText({ [name]: { url, ca, credential: { token } } });
  if (source === 'secretsManager') aws.secrets.set(path, value);
  else await hub.admin.create(`/api/v1/namespaces/${namespace}/secrets`, { metadata: { name }, stringData: { value } });
  return { kubeconfig: { [source]: path } };
}

export async function deployment({ rig, aws }: Pick<Site, 'rig' | 'aws'>, settings: object): Promise<Deployment> {
  const path = rig.write({ aws: { allow: { secrets: ['*'], eksClusters: ['*'] } }, ...settings });
  const { config } = await readDeployable(path);
  const { memoryMb, concurrency: containers } = config.aws;
  return {
    path,
    config,
    start: (options = {}) =>
      rig.runner({ config: path, memoryMb, containers, ...options, env: { ...aws.env, ...options.env } }),
  };
}

/** By default OCM and ClusterProfile are on, at the default periods. The hub of an `eks` fleet is on EKS too. */
export async function addFleet(
  site: Site,
  source: Source,
  size: number,
  { name = source.toLowerCase(), systems, isHubDirect }: FleetOptions = {},
): Promise<BenchFleet> {
  const { rig, hub, member, delayMs } = site;
  const names = memberNames(size, name);
  await hub.admin.ensureNamespace(name);
  await registerWithOcm(hub, names);
  const relays = new Map<string, Relay>();
  const addMember = async (each: string): Promise<object> => {
    const relay = await rig.relay(member, { delayMs });
    relays.set(each, relay);
    return { name: each, ...(await storeAccess(site, source, `${name}/${each}`, { ...member, url: relay.url })) };
  };
  const hubRelay = await rig.relay(hub, { delayMs });
  const hubSource = source === 'eks' ? source : 'secretsManager';
  const deployed = await deployment(site, {
    hub: await storeAccess(site, hubSource, `${name}/hub`, { ...hub, url: isHubDirect ? hub.url : hubRelay.url }),
    members: await pMap(names, addMember, { concurrency: 8 }),
    ...(systems?.(names) ?? { ocm: {}, clusterProfile: { namespace: name } }),
  });
  return { ...deployed, name, names, relays, hubRelay };
}

/**
 * Writes every record for the first time, in containers that are then thrown away. The burst of events may swamp the
 * emulator on a busy machine, so it goes on until a round has no failure.
 */
export async function settle({ hub }: Site, { name, names, start }: BenchFleet): Promise<void> {
  const shards = shardCount(names.length);
  const round = async (): Promise<void> => {
    const runner = await start({ schedules: false });
    for (const each of SHARDED_FUNCTIONS)
      await pMap(range(shards), (shard) => runner.invoke(each, shardEvent(each, shard, shards)), { concurrency: 2 });
    // Each pass takes the mark of a new profile off so many.
    for (let left = names.length; left > 0; left -= MOST_MARKS)
      await runner.invoke('check-clusters', requestEvent('cluster-profile-prune', 'hub'));
    await runner.stop();
    assertNoFailure(runner);
  };
  await retry(round, { retries: 2 });
  await assertHealth(hub, name, names, 'True');
}
