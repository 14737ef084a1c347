import { existsSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

export function programPath(name: 'etcd' | 'kube-apiserver' | 'kubectl'): string {
  const folders = [process.env.KUBEBUILDER_ASSETS, ...(process.env.PATH ?? '').split(delimiter)];
  const found = folders.flatMap((folder) => (folder ? [resolve(folder, name)] : [])).find((path) => existsSync(path));
  if (found) return found;
  throw new Error(`${name} is not in KUBEBUILDER_ASSETS or on PATH. "npm start" and "npm test" fetch it for you.`);
}
