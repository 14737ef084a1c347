import type { Item } from './copy.ts';

/** An object of the source, with the copy that it calls for. */
export interface Wanted {
  uid: string | undefined;
  resourceVersion: string | undefined;
  copy: Item;
}

/** Enough of a stored copy to tell later whether it is current, in a few bytes whatever its size. */
export interface Fingerprint {
  content: string;
  /** Keys of the labels and annotations that are the destination's to set. */
  marks?: string[];
  receipt?: { text: string; fields: string };
}

/** One way to keep copies. Every write fails with 409 if the destination is no longer as it was read. */
export interface Writer {
  fingerprint(stored: Item): Fingerprint;
  isCurrent(stored: Fingerprint, wanted: Wanted): boolean;
  /** Creates the copy if `stored` is undefined. */
  write(wanted: Wanted, stored: Item | undefined): Promise<Item>;
  /** For a `write` that what others added makes invalid: removes their additions, outside the metadata. */
  reset?(wanted: Wanted, stored: Item): Promise<Item>;
  /** Bookkeeping after a real write, so that the next sweep needs none. `shared`: it was adopted or reset. */
  settle?(wanted: Wanted, written: Item, shared: boolean): Promise<void>;
}
