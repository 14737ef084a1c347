import { type Block, parseAddress, parseCidr } from './addresses.ts';
import type { AddressRange } from './kinds.ts';

export interface Range {
  block: Block;
  start: bigint;
  end: bigint;
  excluded: bigint[];
}

/** What is wrong with a range, to follow "has". */
export interface Malformed {
  problem: string;
  /** Its CIDR, if that much could be read. */
  block?: Block;
}

export function parseRange(range: AddressRange | undefined): Range | Malformed {
  const block = parseCidr(range?.cidr);
  if (!range || !block) return { problem: 'a malformed CIDR in spec.range.cidr' };
  const { version } = block;
  if (range.version !== version) return { block, problem: `an IPv${version} CIDR, but another spec.range.version` };

  const bound = (text: string | undefined, otherwise: bigint): bigint | undefined => {
    if (!text) return otherwise;
    const address = parseAddress(text);
    return address?.version === version ? address.value : undefined;
  };
  const start = bound(range.start, block.first + 1n);
  const end = bound(range.end, version === '4' ? block.last - 1n : block.last);
  if (start === undefined) return { block, problem: 'a malformed address in spec.range.start' };
  if (end === undefined) return { block, problem: 'a malformed address in spec.range.end' };

  const excluded: bigint[] = [];
  for (const address of (range.excludeIPs ?? []).map(parseAddress)) {
    if (!address) return { block, problem: 'a malformed address in spec.range.excludeIPs' };
    if (address.version === version) excluded.push(address.value);
  }
  return { block, start, end, excluded };
}

export function areApart(a: Block, b: Block): boolean {
  return a.version !== b.version || a.last < b.first || b.last < a.first;
}

/** Whether both ranges could hand out one address. It counts, and never lists, so an IPv6 /48 costs nothing. */
export function overlap(a: Range, b: Range): boolean {
  if (areApart(a.block, b.block)) return false;
  const low = (a.start > b.start ? a : b).start;
  const high = (a.end < b.end ? a : b).end;
  const excluded = new Set([...a.excluded, ...b.excluded].filter((address) => low <= address && address <= high));
  return high - low + 1n > BigInt(excluded.size);
}
