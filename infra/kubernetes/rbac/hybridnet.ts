import { allow, createEvents, READ_CLUSTER_UID, type Resource, resource, type SystemRights } from './rights.ts';

const multicluster = (plural: string): Resource => resource(`multicluster.alibaba.com/v1/${plural}`);
const networking = (plural: string): Resource => resource(`networking.alibaba.com/v1/${plural}`);

const RemoteCluster = multicluster('remoteclusters');
const Service = resource('v1/services');
const EndpointSlice = resource('discovery.k8s.io/v1/endpointslices');
const MIRRORS = ['remotesubnets', 'remotevteps', 'remoteendpointslice'].map(multicluster);
const NETWORKS = ['networks', 'subnets'].map(networking);
const ADDRESSES = ['nodeinfoes', 'ipinstances'].map(networking);

export const hybridnetRights: SystemRights = {
  hub({ hybridnet }) {
    if (!hybridnet) return [];
    return [
      READ_CLUSTER_UID,
      allow(['get', 'list', 'patch'], RemoteCluster),
      ...[...NETWORKS, Service].map((kind) => allow(['list'], kind)),
      ...[...MIRRORS, EndpointSlice].map((kind) => allow(['get', 'list', 'create', 'update', 'delete'], kind)),
      ...[RemoteCluster, ...MIRRORS].map((kind) => allow(['patch'], kind, { subresource: 'status' })),
      createEvents('default'),
    ];
  },
  peer: () => [
    READ_CLUSTER_UID,
    ...[RemoteCluster, ...NETWORKS, ...ADDRESSES, Service, EndpointSlice].map((kind) => allow(['list'], kind)),
    { urls: ['/healthz'] },
  ],
};
