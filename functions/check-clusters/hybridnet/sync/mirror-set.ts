import type { Kind, KubeObject, ObjectKey } from '../../../../lib/kube/kinds.ts';
import { keyText } from '../../../../lib/kube/kinds.ts';
import type { Report } from '../../../../lib/runtime/reconciler.ts';
import { overlaid, sameContent } from './content.ts';

/** A source that cannot be mirrored as it is. Its mirror stays, if it has one. */
export interface Unfit extends ObjectKey {
  problem: string;
}

/** One kind of object that we keep on the hub, and where it comes from. */
export interface MirrorSet<T extends KubeObject> {
  kind: Kind<T>;
  /** Every one of ours carries this label. */
  label: { key: string; value: string };
  isOwn(object: T): boolean;
  /** Reads the sources in full, or throws. It gets our mirrors, which were listed first. */
  wanted(own: Map<string, T>): Promise<(T | Unfit)[]>;
  /** True if the change is to a field that cannot be updated. */
  mustReplace?(stored: T, wanted: T): boolean;
  /** Writes `status.lastModifyTime` after each change. */
  stamped: boolean;
}

/** What happened to one mirror. */
export type Change = Report & { key: string };

export interface Diff<T> {
  deletes: T[];
  creates: T[];
  updates: { stored: T; wanted: T }[];
  skips: Change[];
}

export function diffOf<T extends KubeObject>(set: MirrorSet<T>, own: Map<string, T>, all: (T | Unfit)[]): Diff<T> {
  const diff: Diff<T> = { deletes: [], creates: [], updates: [], skips: [] };
  const unwanted = new Map(own);
  for (const wanted of all) {
    const key = keyText('problem' in wanted ? wanted : wanted.metadata);
    const stored = own.get(key);
    unwanted.delete(key);
    if ('problem' in wanted) diff.skips.push({ key, outcome: 'skipped', detail: wanted.problem });
    else if (!stored) diff.creates.push(wanted);
    else if (stored.metadata.deletionTimestamp) {
      diff.skips.push({ key, outcome: 'skipped', detail: 'it is being deleted, and is made again once it has gone' });
    } else if (set.mustReplace?.(stored, wanted)) {
      diff.deletes.push(stored);
      diff.creates.push(wanted);
    } else if (!sameContent(stored, overlaid(stored, wanted))) diff.updates.push({ stored, wanted });
  }
  for (const stored of unwanted.values()) if (!stored.metadata.deletionTimestamp) diff.deletes.push(stored);
  return diff;
}
