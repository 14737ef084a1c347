import type { Admin, Resource } from './admin.ts';
import type { LocalCluster } from './cluster.ts';
import type { KeyPair } from './pki.ts';

const MULTICLUSTER = 'multicluster.alibaba.com/v1';
const NETWORKING = 'networking.alibaba.com/v1';

/** The path of each cluster-scoped kind's collection. */
export const HYBRIDNET = {
  RemoteCluster: `/apis/${MULTICLUSTER}/remoteclusters`,
  RemoteSubnet: `/apis/${MULTICLUSTER}/remotesubnets`,
  RemoteVtep: `/apis/${MULTICLUSTER}/remotevteps`,
  RemoteEndpointSlice: `/apis/${MULTICLUSTER}/remoteendpointslice`,
  Network: `/apis/${NETWORKING}/networks`,
  Subnet: `/apis/${NETWORKING}/subnets`,
  NodeInfo: `/apis/${NETWORKING}/nodeinfoes`,
};

export const ipInstancesIn = (namespace: string): string => `/apis/${NETWORKING}/namespaces/${namespace}/ipinstances`;

export function addHybridnet(
  admin: Admin,
  kind: keyof typeof HYBRIDNET,
  name: string,
  spec: object,
  metadata: object = {},
): Promise<Resource> {
  const apiVersion = kind.startsWith('Remote') ? MULTICLUSTER : NETWORKING;
  return admin.create(HYBRIDNET[kind], { apiVersion, kind, metadata: { name, ...metadata }, spec });
}

export function addSubnet(admin: Admin, name: string, cidr: string, network = 'ov'): Promise<Resource> {
  return addHybridnet(admin, 'Subnet', name, { network, range: { version: cidr.includes(':') ? '6' : '4', cidr } });
}

/** Its tunnel endpoint is made from `number`. */
export function addNodeInfo(admin: Admin, name: string, number: number): Promise<Resource> {
  const bytes = [number >> 8, number & 255];
  const ip = `172.16.${bytes.join('.')}`;
  const mac = `02:00:00:00:${bytes.map((byte) => byte.toString(16).padStart(2, '0')).join(':')}`;
  return addHybridnet(admin, 'NodeInfo', name, { vtepInfo: { ip, mac, localIPs: [ip] } });
}

interface PodAddress {
  /** With its prefix. */
  ip: string;
  node: string;
  subnet?: string;
  reserved?: boolean;
  namespace?: string;
  metadata?: object;
}

export function addIpInstance(admin: Admin, name: string, address: PodAddress): Promise<Resource> {
  const { ip, node, subnet = 'pods', reserved, namespace = 'default', metadata } = address;
  return admin.create(ipInstancesIn(namespace), {
    apiVersion: NETWORKING,
    kind: 'IPInstance',
    metadata: { name, labels: { 'networking.alibaba.com/node': node }, ...metadata },
    spec: {
      network: 'ov',
      subnet,
      address: { ip, mac: '02:00:00:01:00:01', version: ip.includes(':') ? '6' : '4' },
      binding: { podName: name, ...(!reserved && { nodeName: node }) },
    },
  });
}

export async function uuidOf({ admin }: LocalCluster): Promise<string> {
  return String((await admin.get('/api/v1/namespaces/kube-system')).metadata.uid);
}

/** The spec of a RemoteCluster that leads to `peer`; as its administrator, unless a certificate is given. */
export async function peerSpec(peer: LocalCluster, client?: KeyPair): Promise<Record<string, string>> {
  const { cert, key } =
    client ?? (await peer.authority.issueClient({ commonName: 'hybridnet', groups: ['system:masters'] }));
  return { apiEndpoint: peer.url, caData: btoa(peer.ca), certData: btoa(cert), keyData: btoa(key) };
}

/** The peer's half of a peering, as the checks that run on its side would leave it. */
export async function addWayBack(peer: LocalCluster, hub: LocalCluster): Promise<void> {
  await addHybridnet(peer.admin, 'RemoteCluster', hub.name, { apiEndpoint: hub.url });
  await peer.admin.patch(`${HYBRIDNET.RemoteCluster}/${hub.name}/status`, { status: { uuid: await uuidOf(hub) } });
}
