import { hash } from 'node:crypto';
import pMap from 'p-map';
import type { Admin } from '../../infra/local/clusters/admin.ts';

const SIZES = [
  { type: 'm6i.xlarge', cores: 4, pods: 58 },
  { type: 'm6i.2xlarge', cores: 8, pods: 58 },
  { type: 'm6i.4xlarge', cores: 16, pods: 234 },
] as const;
const CONDITIONS = [
  ['MemoryPressure', 'False', 'KubeletHasSufficientMemory', 'kubelet has sufficient memory available'],
  ['DiskPressure', 'False', 'KubeletHasNoDiskPressure', 'kubelet has no disk pressure'],
  ['PIDPressure', 'False', 'KubeletHasSufficientPID', 'kubelet has sufficient PID available'],
  ['Ready', 'True', 'KubeletReady', 'kubelet is posting ready status'],
];
const IMAGES_IN_USE = 2000;
const IMAGES_PER_NODE = 22;

const hex = (seed: string): string => hash('sha256', seed);
const below = (limit: number, seed: string): number => Number.parseInt(hex(seed).slice(0, 8), 16) % limit;
const uuid = (seed: string): string => hex(seed).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
const time = (seed: string): string => new Date(Date.UTC(2026, 0, 1, 0, 0, below(9_000_000, seed))).toISOString();
const sizeOf = (n: number): (typeof SIZES)[number] => SIZES[n % SIZES.length] ?? SIZES[0];

function image(n: number): object {
  const repository = `registry.example/team-${n % 40}/service-${hex(`name ${n}`).slice(0, 8)}`;
  return {
    names: [`${repository}@sha256:${hex(`image ${n}`)}`, `${repository}:v1.${n % 30}.${n % 7}`],
    sizeBytes: below(900_000_000, `size ${n}`),
  };
}

/** As a kubelet on a cloud machine posts it. Ids, times, images and memory differ from node to node. */
function node(n: number): object {
  const { type, cores, pods } = sizeOf(n);
  const name = `ip-10-0-${n >> 8}-${n & 255}.eu-west-1.compute.internal`;
  const zone = `eu-west-1${'abc'[below(3, `zone ${n}`)]}`;
  const instance = `i-${hex(`instance ${n}`).slice(0, 17)}`;
  const memoryKi = cores * 4_030_000 + 4 * below(50, `memory ${n}`);
  const fixed = { 'hugepages-1Gi': '0', 'hugepages-2Mi': '0', pods: String(pods) };
  return {
    metadata: {
      name,
      labels: {
        'kubernetes.io/arch': 'amd64',
        'kubernetes.io/os': 'linux',
        'kubernetes.io/hostname': name,
        'node.kubernetes.io/instance-type': type,
        'topology.kubernetes.io/region': 'eu-west-1',
        'topology.kubernetes.io/zone': zone,
        'eks.amazonaws.com/capacityType': n % 4 ? 'ON_DEMAND' : 'SPOT',
        'eks.amazonaws.com/nodegroup': `workers-${n % 12}`,
      },
      annotations: {
        'csi.volume.kubernetes.io/nodeid': JSON.stringify({ 'ebs.csi.aws.com': instance }),
        'node.alpha.kubernetes.io/ttl': '60',
        'volumes.kubernetes.io/controller-managed-attach-detach': 'true',
      },
    },
    spec: { providerID: `aws:///${zone}/${instance}` },
    status: {
      capacity: { ...fixed, cpu: String(cores), memory: `${memoryKi}Ki`, 'ephemeral-storage': '104845292Ki' },
      allocatable: {
        ...fixed,
        cpu: `${cores * 1000 - 80}m`,
        memory: `${memoryKi - 1_016_832}Ki`,
        'ephemeral-storage': '95551679124',
      },
      conditions: CONDITIONS.map(([type, status, reason, message]) => ({
        ...{ type, status, reason, message },
        lastHeartbeatTime: time(`beat ${n}`),
        lastTransitionTime: time(`${status} ${n}`),
      })),
      addresses: [
        { type: 'InternalIP', address: `10.0.${n >> 8}.${n & 255}` },
        { type: 'Hostname', address: name },
      ],
      daemonEndpoints: { kubeletEndpoint: { Port: 10_250 } },
      nodeInfo: {
        machineID: hex(`machine ${n}`).slice(0, 32),
        systemUUID: uuid(`system ${n}`),
        bootID: uuid(`boot ${n}`),
        kernelVersion: '6.12.40-64.114.amzn2023.x86_64',
        osImage: 'Amazon Linux 2023.8.20250915',
        containerRuntimeVersion: 'containerd://2.1.4',
        kubeletVersion: 'v1.34.1',
        operatingSystem: 'linux',
        architecture: 'amd64',
      },
      images: Array.from({ length: IMAGES_PER_NODE }, (_, at) => image(below(IMAGES_IN_USE, `${n} has ${at}`))),
    },
  };
}

/** Adds the nodes numbered from `from` up to `count`, and gives the mean size of their JSON in kB. */
export async function growTo(admin: Admin, count: number, from = 0): Promise<number> {
  let bytes = 0;
  const add = async (n: number): Promise<void> => {
    const stored = await admin.create('/api/v1/nodes', node(from + n));
    bytes += JSON.stringify(stored).length;
  };
  await pMap(Array(count - from).keys(), add, { concurrency: 8 });
  return bytes / (count - from) / 1000;
}

export function coresOf(count: number): number {
  return Array.from({ length: count }, (_, n) => sizeOf(n).cores).reduce((sum: number, cores) => sum + cores, 0);
}
