import { hash } from 'node:crypto';
import { DNS_LABEL } from '../schema.ts';

const MAX_LENGTH = 63;

/** Turns any name into a DNS label. One that is too long, or has nothing left, ends in a hash of the original. */
export function toMemberName(name: string): string {
  if (DNS_LABEL.test(name)) return name;
  const label = name
    .normalize('NFKD')
    .replace(/\p{M}/gu, '')
    .toLowerCase()
    .replace(/[^a-z0-9-]+/g, '-')
    .replace(/^-+|(?<!-)-+$/g, '');
  if (label !== '' && label.length <= MAX_LENGTH) return label;
  const suffix = hash('sha256', name).slice(0, 8);
  return `${label.slice(0, MAX_LENGTH - suffix.length - 1) || 'cluster'}-${suffix}`;
}
