import { bytewise } from '../../../../lib/text.ts';
import { isMirrorOf, LABELS, RemoteSubnet, Subnet } from '../kinds.ts';
import { areApart, type Malformed, overlap, parseRange, type Range } from '../ranges.ts';
import type { Check } from './check.ts';

export const subnetNonCross: Check = {
  type: 'SubnetNonCross',
  async run({ name, hub, member }) {
    const [memberSubnets, hubSubnets, mirrors] = await Promise.all([
      member.list(Subnet),
      hub.list(Subnet),
      hub.list(RemoteSubnet),
    ]);
    // Were its own mirrors to count, a stale one would stop the very sync that removes it.
    const ofOthers = mirrors.filter((mirror) => !isMirrorOf(name, LABELS.cluster, mirror));
    const taken = [...rangesOf("the hub's Subnet", hubSubnets), ...rangesOf("the hub's RemoteSubnet", ofOthers)];
    for (const { title, range } of rangesOf("the member's Subnet", memberSubnets)) {
      if ('problem' in range) return `${title} has ${range.problem}`;
      for (const other of taken) {
        // A flaw in a range that lies elsewhere is no concern of this peer.
        if (other.range.block && areApart(range.block, other.range.block)) continue;
        if ('problem' in other.range) return `${other.title} has ${other.range.problem}`;
        if (overlap(range, other.range)) return `${title} overlaps ${other.title}`;
      }
    }
    return undefined;
  },
};

function rangesOf(what: string, subnets: (Subnet | RemoteSubnet)[]): { title: string; range: Range | Malformed }[] {
  return subnets
    .map(({ metadata, spec }) => ({ title: `${what} ${metadata.name}`, range: parseRange(spec?.range) }))
    .sort((a, b) => bytewise(a.title, b.title));
}
