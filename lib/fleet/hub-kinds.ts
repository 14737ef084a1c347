import type { Kind, KubeObject } from '../kube/kinds.ts';

export type Secret = KubeObject & { type?: string; data?: Record<string, string> };
export const Secret: Kind<Secret> = { apiVersion: 'v1', kind: 'Secret', plural: 'secrets' };

export type ClusternetRecord = KubeObject & { spec?: { clusterId?: string } };
export const ClusternetRecord: Kind<ClusternetRecord> = {
  apiVersion: 'clusters.clusternet.io/v1beta1',
  kind: 'ManagedCluster',
  plural: 'managedclusters',
};
