import { clusterProfile } from './cluster-profile.ts';
import { clusternetManagedCluster } from './clusternet.ts';
import { internalMemberCluster, legacyInternalMemberCluster, multiClusterService, serviceExport } from './fleet.ts';
import { hybridnetCrds } from './hybridnet.ts';
import { fireflyManifest, manifest } from './kubean.ts';
import { clusterClaim, clusterProperty, ocmManagedCluster } from './ocm.ts';

/** What each system needs on a cluster, and the folder under FLEETBEAT_UPSTREAM_CRDS that has the real ones. */
export const CRD_SETS = {
  ocm: { upstreamFolder: 'ocm', crds: [ocmManagedCluster] },
  'ocm-member': { upstreamFolder: 'ocm', crds: [clusterClaim, clusterProperty] },
  clusternet: { upstreamFolder: 'clusternet', crds: [clusternetManagedCluster] },
  'cluster-profile': { upstreamFolder: 'cluster-profile', crds: [clusterProfile] },
  fleet: { upstreamFolder: 'fleet', crds: [internalMemberCluster, legacyInternalMemberCluster] },
  'fleet-member': { upstreamFolder: 'fleet', crds: [multiClusterService, serviceExport] },
  hybridnet: { upstreamFolder: 'hybridnet', crds: hybridnetCrds },
  kubean: { upstreamFolder: 'kubean', crds: [manifest] },
  'kubean-firefly': { upstreamFolder: 'kubean/firefly-bundled', crds: [fireflyManifest] },
};

export type CrdSet = keyof typeof CRD_SETS;
