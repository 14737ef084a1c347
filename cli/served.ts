import { isRecord } from '../lib/kube/answers.ts';
import type { Cluster } from '../lib/kube/cluster.ts';
import { hasCode } from '../lib/kube/errors.ts';
import { apiPath } from '../lib/kube/kinds.ts';

/** One field of each entry in a discovery document. Everyone who is logged in may read these. */
async function discover(cluster: Cluster, path: string, list: string, field: string): Promise<string[]> {
  try {
    const entries = (await cluster.getPath(path)).json[list];
    return Array.isArray(entries) ? entries.filter(isRecord).map((entry) => String(entry[field])) : [];
  } catch (error) {
    if (hasCode(error, 404)) return [];
    throw error;
  }
}

export function servedPlurals(cluster: Cluster, apiVersion: string): Promise<string[]> {
  return discover(cluster, apiPath(apiVersion), 'resources', 'name');
}

/** Each as "group/version". */
export function servedVersions(cluster: Cluster, group: string): Promise<string[]> {
  return discover(cluster, `/apis/${group}`, 'versions', 'groupVersion');
}
