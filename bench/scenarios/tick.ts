import assert from 'node:assert/strict';
import pMap from 'p-map';
import { installCrds } from '../../infra/local/clusters/install-crds.ts';
import type { InvocationRecord } from '../../infra/local/runner/lambda.ts';
import type { TickResponse } from '../../lib/runtime/plan.ts';
import { shardCount } from '../../lib/runtime/slots.ts';
import { azureFleetSandbox } from '../../systems/azure-fleet/sandbox.ts';
import { auditLog } from '../support/audit.ts';
import { assertHeld, atLambdaShare, billedMs } from '../support/cpu-share.ts';
import { cpuMsOf, type Figure, figure, largest, median, repeat } from '../support/figures.ts';
import { type Deployment, deployment, type Site, startSite, storeAccess } from '../support/fleet.ts';
import { memberNames } from '../support/hub.ts';
import { assertNoFailure, Rig } from '../support/rig.ts';

const MEMBERS = 10_000;
/** `heartbeat` has a message for each member, and each member a namespace on the hub. */
const BEATING = 1000;
const NAMESPACE = 'argocd';
const RUNS = 5;
const CPU_SECONDS = 1.5;
/** The pages of one list of the largest fleet, and a few more. */
const MOST_REQUESTS = 25;
/** Jitter moves a few slots into the minute before or after. */
const JITTERED_SHARE = 0.1;

interface LargeFleets {
  names: string[];
  members: object[];
  base: object;
  listed: Deployment;
  discovered: Deployment;
}

/** The same members twice: listed in the configuration, and as Argo CD's Secrets. */
export async function addLargeFleets(site: Site): Promise<LargeFleets> {
  const { hub, member } = site;
  const names = memberNames(MEMBERS);
  const members = names.map((name) => ({ name, kubeconfig: { hubSecret: `${NAMESPACE}/${name}` } }));
  const config = JSON.stringify({ bearerToken: member.token, tlsClientConfig: { caData: btoa(member.ca) } });
  const store = (name: string): Promise<unknown> =>
    hub.admin.create(`/api/v1/namespaces/${NAMESPACE}/secrets`, {
      metadata: { name, labels: { 'argocd.argoproj.io/secret-type': 'cluster' } },
      stringData: { name, server: member.url, config },
    });
  await hub.admin.ensureNamespace(NAMESPACE);
  await pMap(names, store, { concurrency: 16 });
  const base = { hub: await storeAccess(site, 'secretsManager', 'fleet/hub', hub), ocm: {}, clusterProfile: {} };
  const listed = await deployment(site, { ...base, members });
  const discovered = await deployment(site, { ...base, discover: [{ argocd: { namespace: NAMESPACE } }] });
  return { names, members, base, listed, discovered };
}

/** The tick plans a minute that is far off, so that no pass starts meanwhile. */
export const farMinute = (): number => Date.now() + 10 * 60_000;

/** The first invocation of a container, at Lambda's share of a CPU. */
export function tick(): Promise<Figure[]> {
  return Rig.run(async (rig) => {
    const audit = auditLog(rig);
    const site = await startSite(rig, { hubFlags: audit.flags });
    const { hub, member } = site;
    const { names, members, base, listed, discovered } = await addLargeFleets(site);
    await installCrds(hub.admin, 'fleet');
    const beating = names.slice(0, BEATING).map((name) => ({ ...member, name }));
    await azureFleetSandbox.seed({ hub, members: beating }, { periodSeconds: 60, installCrds: async () => {} });
    const held = atLambdaShare(rig);

    async function measure(
      title: string,
      { start, config }: Deployment,
      name: string,
      slots: number,
      cpuTarget?: number,
    ): Promise<Figure[]> {
      const { memoryMb } = config.aws;
      const runs = await repeat(RUNS, async () => {
        const runner = await start({ functions: [name], schedules: false, ...held });
        const before = audit.requests();
        const invocation: InvocationRecord = await runner.tick(name, farMinute());
        assertNoFailure(runner);
        assertHeld([invocation], memoryMb);
        assert.deepEqual((invocation.result as TickResponse).retrying, []);
        const { length } = await runner.queued(name);
        assert(Math.abs(length - slots) <= JITTERED_SHARE * slots, `the tick enqueued ${length} of ${slots} slots`);
        await runner.stop();
        return { ...invocation, requests: audit.requests() - before, limit: runner.functions[0]?.timeoutSeconds };
      });
      return [
        figure(`${title}: CPU`, median(runs, cpuMsOf) / 1000, 's', cpuTarget),
        figure(`${title}: elapsed`, largest(runs, (run) => billedMs(run, memoryMb)) / 1000, 's', runs[0]?.limit),
        figure(
          `${title}: peak RSS`,
          largest(runs, ({ peakRssMb }) => peakRssMb),
          'MB',
          memoryMb,
        ),
        figure(
          `${title}: requests to the hub`,
          largest(runs, ({ requests }) => requests),
          '',
          MOST_REQUESTS,
        ),
      ];
    }
    const joined = await deployment(site, { ...base, members: members.slice(0, BEATING), fleet: {} });
    const shards = shardCount(MEMBERS);
    return [
      ...(await measure('check-clusters, 10,000 listed', listed, 'check-clusters', 2 * shards, CPU_SECONDS)),
      ...(await measure('report-status, 10,000 listed', listed, 'report-status', shards, CPU_SECONDS)),
      ...(await measure('check-clusters, 10,000 discovered', discovered, 'check-clusters', 2 * shards, CPU_SECONDS)),
      ...(await measure('heartbeat, 1,000 listed', joined, 'heartbeat', BEATING)),
    ];
  });
}
