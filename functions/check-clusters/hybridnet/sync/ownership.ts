import type { KubeObject, ObjectMeta } from '../../../../lib/kube/kinds.ts';
import { isMirrorOf, RemoteCluster } from '../kinds.ts';
import type { Source } from './gate.ts';
import type { MirrorSet } from './mirror-set.ts';

interface Ownership extends Pick<MirrorSet<KubeObject>, 'label' | 'isOwn' | 'stamped'> {
  /** Adds what makes a mirror this peer's own. */
  marked(metadata: ObjectMeta): ObjectMeta;
}

export function ownership({ name, uid }: Source, clusterLabel: string): Ownership {
  const ownerReferences = [{ apiVersion: RemoteCluster.apiVersion, kind: RemoteCluster.kind, name, uid }];
  return {
    label: { key: clusterLabel, value: name },
    isOwn: (mirror) => isMirrorOf(name, clusterLabel, mirror),
    stamped: true,
    marked: (metadata) => ({ ...metadata, labels: { ...metadata.labels, [clusterLabel]: name }, ownerReferences }),
  };
}
