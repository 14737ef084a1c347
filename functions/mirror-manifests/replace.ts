import { contentOf, type Item } from './copy.ts';
import { digest, filtered } from './json.ts';
import type { Side } from './side.ts';
import type { Writer } from './writer.ts';

/** Karmada marks the objects that its policies select, and loses track of them without the marks. */
const isKarmadas = (key: string): boolean => /^([^/]+\.)?karmada\.io\//.test(key);
const isMirrored = (key: string): boolean => !isKarmadas(key);

/** POST and PUT, for Kubean's Manifests: a copy is the source's content and nothing else. */
export function replacer({ cluster, writableKind }: Side): Writer {
  return {
    fingerprint: (stored) => ({ content: digest(withoutMarks(contentOf(stored))), marks: marksOf(stored) }),
    isCurrent: ({ content, marks }, { copy }) =>
      content === digest(withoutMarks(copy)) && marksOf(copy).every((key) => marks?.includes(key)),

    async write({ copy }, stored) {
      if (!stored) return cluster.create(await writableKind(), copy);
      const { uid, resourceVersion, finalizers, ownerReferences } = stored.metadata;
      const labels = { ...copy.metadata.labels, ...filtered(stored.metadata.labels, isKarmadas) };
      const annotations = { ...copy.metadata.annotations, ...filtered(stored.metadata.annotations, isKarmadas) };
      const metadata = { ...copy.metadata, uid, resourceVersion, finalizers, ownerReferences, labels, annotations };
      return cluster.update(await writableKind(), { ...copy, metadata });
    },
  };
}

function marksOf({ metadata }: Item): string[] {
  return Object.keys({ ...metadata.labels, ...metadata.annotations }).filter(isKarmadas);
}

function withoutMarks({ metadata, ...fields }: Item): Item {
  const [labels, annotations] = [filtered(metadata.labels, isMirrored), filtered(metadata.annotations, isMirrored)];
  return { ...fields, metadata: { ...metadata, labels, annotations } };
}
