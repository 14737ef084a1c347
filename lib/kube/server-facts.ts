import type { Cluster } from './cluster.ts';
import { BadAnswerError } from './errors.ts';
import { Namespace } from './kinds.ts';

const MAX_VERSION_LENGTH = 256;

export interface ServerVersion {
  gitVersion: string;
  platform: string | undefined;
}

export async function readVersion(cluster: Cluster): Promise<ServerVersion> {
  const { gitVersion, platform } = (await cluster.getPath('/version')).json;
  if (!isShortText(gitVersion)) throw new BadAnswerError(`the /version of ${cluster.name} has no usable gitVersion`);
  return { gitVersion, platform: isShortText(platform) ? platform : undefined };
}

/** A cluster's identity is the UID of its kube-system Namespace. */
export async function readClusterUid(cluster: Cluster): Promise<string> {
  const uid = (await cluster.get(Namespace, { name: 'kube-system' }))?.metadata.uid;
  if (!isShortText(uid)) throw new BadAnswerError(`${cluster.name} has no kube-system namespace`);
  return uid;
}

function isShortText(value: unknown): value is string {
  return typeof value === 'string' && value.length > 0 && value.length <= MAX_VERSION_LENGTH;
}
