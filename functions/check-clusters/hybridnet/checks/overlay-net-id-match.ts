import { bytewise } from '../../../../lib/text.ts';
import { Network } from '../kinds.ts';
import type { Check } from './check.ts';

export const overlayNetIdMatch: Check = {
  type: 'OverlayNetIDMatch',
  async run({ hub, member }) {
    const [hubNetworks, memberNetworks] = await Promise.all([hub.list(Network), member.list(Network)]);
    const [ours, theirs] = [netIdOf('hub', hubNetworks), netIdOf('member', memberNetworks)];
    if (typeof ours === 'string') return ours;
    if (typeof theirs === 'string') return theirs;
    return ours === theirs ? undefined : `overlay netID is ${ours} on the hub and ${theirs} on the member`;
  },
};

/** The netID of the first overlay Network, or why there is none. */
function netIdOf(side: string, networks: Network[]): number | string {
  const [overlay] = networks
    .filter(({ spec }) => spec?.type === 'Overlay')
    .sort((a, b) => bytewise(a.metadata.name, b.metadata.name));
  if (!overlay) return `the ${side} has no overlay Network`;
  const netId = overlay.spec?.netID;
  return typeof netId === 'number' ? netId : `overlay Network ${overlay.metadata.name} on the ${side} has no netID`;
}
