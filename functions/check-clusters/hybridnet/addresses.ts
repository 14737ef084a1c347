import { isIP } from 'node:net';
import ipaddr from 'ipaddr.js';

const MAC_BYTES = [6, 8, 20];
const MAC = /^[\da-f]{2}([:-])[\da-f]{2}(\1[\da-f]{2})+$|^[\da-f]{4}(\.[\da-f]{4})+$/i;

export interface Address {
  version: '4' | '6';
  value: bigint;
}

export interface Block {
  version: '4' | '6';
  first: bigint;
  last: bigint;
}

/** Only what Hybridnet's Go code takes. By itself, ipaddr.js also takes "10.1", octal and zones. */
function parse(text: unknown): ipaddr.IPv4 | ipaddr.IPv6 | undefined {
  if (typeof text !== 'string' || !isIP(text) || text.includes('%')) return undefined;
  // ipaddr.js would read "::1.2.3.4" as "::ffff:1.2.3.4".
  const spelled = text.replace(/^::(?=\d+\.)/, '0:0:0:0:0:0:');
  return ipaddr.isValid(spelled) ? ipaddr.parse(spelled) : undefined;
}

export function parseAddress(text: unknown): Address | undefined {
  const ip = parse(text);
  if (!ip) return undefined;
  const value = ip.toByteArray().reduce((sum, byte) => (sum << 8n) | BigInt(byte), 0n);
  return { version: ip.kind() === 'ipv4' ? '4' : '6', value };
}

export function parseCidr(text: unknown): Block | undefined {
  const [, ip, prefix] = (typeof text === 'string' && /^([^/]+)\/(\d{1,3})$/.exec(text)) || [];
  const address = parseAddress(ip);
  if (!address) return undefined;
  const hostBits = (address.version === '4' ? 32 : 128) - Number(prefix);
  if (hostBits < 0) return undefined;
  const hostMask = (1n << BigInt(hostBits)) - 1n;
  return { version: address.version, first: address.value & ~hostMask, last: address.value | hostMask };
}

/** The address as Go prints it. */
export function canonicalAddress(text: unknown): string | undefined {
  const ip = parse(text);
  if (!(ip instanceof ipaddr.IPv6)) return ip?.toString();
  return ip.isIPv4MappedAddress() ? ip.toIPv4Address().toString() : ip.toRFC5952String();
}

export function isMac(text: unknown): boolean {
  return typeof text === 'string' && MAC.test(text) && MAC_BYTES.includes(text.replace(/[:.-]/g, '').length / 2);
}
