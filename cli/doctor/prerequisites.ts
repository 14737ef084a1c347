import { namespaceOf } from '../../infra/kubernetes/rbac/manifests.ts';
import type { ResourceRight, Right } from '../../infra/kubernetes/rbac/rights.ts';
import { ClusterProfile } from '../../lib/cluster-profile/profile.ts';
import type { Cluster } from '../../lib/kube/cluster.ts';
import { hasCode } from '../../lib/kube/errors.ts';
import { listed } from '../../lib/text.ts';
import { missingNamespaces } from '../rbac/survey.ts';
import { servedPlurals } from '../served.ts';
import { type Finding, failed, ok } from './finding.ts';

const PREPARE_HUB = 'apply what `fleetbeat rbac hub` prints';

export async function checkCrds(cluster: Cluster, rights: Right[]): Promise<Finding[]> {
  const needed = rights.filter((right): right is ResourceRight => 'plural' in right && !right.optional);
  const perVersion = [...Map.groupBy(needed, ({ apiVersion }) => apiVersion)].map(async ([apiVersion, kinds]) => {
    const served = await servedPlurals(cluster, apiVersion);
    const missing = [...new Set(kinds.map(({ plural }) => plural))].filter((plural) => !served.includes(plural));
    const fix =
      apiVersion === ClusterProfile.apiVersion
        ? PREPARE_HUB
        : 'install the software that brings it, or correct or remove the setting that needs it';
    return missing.length > 0 ? [failed('CRDs', `does not serve ${listed(missing)} in ${apiVersion}`, fix)] : [];
  });
  const findings = (await Promise.all(perVersion)).flat();
  return findings.length > 0 ? findings : [ok('CRDs')];
}

/** Says nothing where we may not read namespaces, which the least rights do not allow. */
export async function checkNamespaces(cluster: Cluster, rights: Right[], rbacCommand: string): Promise<Finding[]> {
  const needed = [...new Set(rights.flatMap((right) => namespaceOf(right) ?? []))];
  if (needed.length === 0) return [];
  try {
    const missing = await missingNamespaces(cluster, needed);
    if (missing.length === 0) return [ok('namespaces')];
    const fix = `create it, and apply what \`${rbacCommand}\` prints (that includes fleetbeat's own namespace)`;
    return [failed('namespaces', `has no namespace ${listed(missing)}`, fix)];
  } catch (error) {
    if (hasCode(error, 403)) return [];
    throw error;
  }
}
