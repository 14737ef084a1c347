// The baseline of the node list: what a function written straight on client-node would do first.
import { CoreV1Api, KubeConfig } from '@kubernetes/client-node';

/**
 * @param {{ kubeconfig: string }} event
 * @returns {Promise<number>}
 */
export async function handler({ kubeconfig }) {
  const config = new KubeConfig();
  config.loadFromFile(kubeconfig);
  return (await config.makeApiClient(CoreV1Api).listNode()).items.length;
}
