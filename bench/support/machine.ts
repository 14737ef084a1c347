import { readdirSync } from 'node:fs';
import { cpus } from 'node:os';
import { attempt, sum, sumBy } from 'es-toolkit';
import type { LocalCluster } from '../../infra/local/clusters/cluster.ts';
import type { Site } from './fleet.ts';
import type { Rig } from './rig.ts';

/** What was used over some time. The cores run the clusters too, so with none idle the machine is the limit. */
export interface Load {
  /** Of all cores together. */
  totalMs: number;
  idleMs: number;
  hubMs: number;
  memberMs: number;
  /** The relays, the queues and the stand-in for Lambda. */
  benchmarkMs: number;
  hubRequests: number;
}

/** Gives the load since the last call. */
export async function watchLoad({ hub, member }: Site): Promise<() => Promise<Load>> {
  const read = async (): Promise<Load> => {
    const { user, system } = process.cpuUsage();
    const machine = { totalMs: Date.now() * cpus().length, idleMs: sumBy(cpus(), ({ times }) => times.idle) };
    const [ofHub, ofMember] = await Promise.all([countersOf(hub), countersOf(member)]);
    return {
      ...machine,
      hubMs: 1000 * ofHub('process_cpu_seconds_total'),
      memberMs: 1000 * ofMember('process_cpu_seconds_total'),
      benchmarkMs: (user + system) / 1000,
      hubRequests: ofHub('apiserver_request_total'),
    };
  };
  let last = await read();
  return async () => {
    const before = last;
    last = await read();
    const load = { ...last };
    for (const part of Object.keys(load) as (keyof Load)[]) load[part] -= before[part];
    return load;
  };
}

/** Sums a metric over its labels. Unlike an audit log, this costs the server nothing for each request. */
async function countersOf({ admin }: LocalCluster): Promise<(name: string) => number> {
  const text = await admin.get<string>('/metrics');
  return (name) =>
    sum([...text.matchAll(new RegExp(`^${name}[ {].*?(\\S+)$`, 'gm'))].map(([, value]) => Number(value)));
}

/** Samples /proc four times a second. Gives NaN where there is none. */
export function watchOpenFiles(rig: Rig, pids: number[]): () => number {
  let most = 0;
  const count = (pid: number): number => attempt(() => readdirSync(`/proc/${pid}/fd`).length)[1] ?? 0;
  const sampler = setInterval(() => {
    most = Math.max(most, ...pids.map(count));
  }, 250);
  rig.onStop(() => clearInterval(sampler));
  return () => most || Number.NaN;
}
