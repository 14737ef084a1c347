import { randomUUID } from 'node:crypto';
import type { Admin, Resource } from './admin.ts';

export const OCM_CLUSTERS = '/apis/cluster.open-cluster-management.io/v1/managedclusters';
export const CLUSTERNET_API = '/apis/clusters.clusternet.io/v1beta1';

export interface NodeShape {
  capacity?: Record<string, string>;
  /** Default: the capacity. */
  allocatable?: Record<string, string>;
  /** The status of the Ready condition; null for a node that has none. */
  ready?: string | null;
  labels?: Record<string, string>;
  unschedulable?: boolean;
}

export function nodeObject(naming: { name: string } | { generateName: string }, shape: NodeShape): object {
  const { capacity = { cpu: '4', memory: '16Gi', pods: '110' }, allocatable = capacity, ready = 'True' } = shape;
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: { ...naming, labels: shape.labels },
    spec: { unschedulable: shape.unschedulable },
    status: { capacity, allocatable, conditions: ready === null ? [] : [{ type: 'Ready', status: ready }] },
  };
}

export function addNode(member: Admin, name: string, shape: NodeShape = {}): Promise<Resource> {
  return member.create('/api/v1/nodes', nodeObject({ name }, shape));
}

/** Leaves what an OCM hub does on accepting a cluster: the record, its namespace and its Lease. */
export async function addOcmCluster(hub: Admin, name: string, spec: object = {}): Promise<Resource> {
  await hub.ensureNamespace(name);
  await hub.create(`/apis/coordination.k8s.io/v1/namespaces/${name}/leases`, {
    metadata: { name: 'managed-cluster-lease', labels: { 'open-cluster-management.io/cluster-name': name } },
    spec: { holderIdentity: 'managed-cluster-lease', renewTime: '2026-01-01T00:00:00.000000Z' },
  });
  await hub.create(OCM_CLUSTERS, {
    apiVersion: 'cluster.open-cluster-management.io/v1',
    kind: 'ManagedCluster',
    metadata: { name },
    spec: { hubAcceptsClient: true, ...spec },
  });
  const accepted = {
    type: 'HubAcceptedManagedCluster',
    status: 'True',
    reason: 'HubClusterAdminAccepted',
    message: 'Accepted by hub cluster admin',
    lastTransitionTime: '2026-01-01T00:00:00Z',
  };
  return hub.patch(`${OCM_CLUSTERS}/${name}/status`, { status: { conditions: [accepted] } });
}

interface ClusternetRegistration {
  namespace: string;
  clusterId: string;
}

/** Leaves what a Clusternet hub does on registering a cluster, and returns that member's `clusternet` setting. */
export async function addClusternetCluster(
  hub: Admin,
  name: string,
  options: Partial<ClusternetRegistration> & { labels?: Record<string, string> } = {},
): Promise<ClusternetRegistration> {
  const { namespace = `clusternet-${name}`, clusterId = randomUUID(), labels } = options;
  await hub.ensureNamespace(namespace);
  await hub.create(`${CLUSTERNET_API}/namespaces/${namespace}/managedclusters`, {
    apiVersion: 'clusters.clusternet.io/v1beta1',
    kind: 'ManagedCluster',
    metadata: { name, labels: { 'clusters.clusternet.io/cluster-id': clusterId, ...labels } },
    spec: { clusterId, syncMode: 'Push' },
  });
  return { namespace, clusterId };
}
