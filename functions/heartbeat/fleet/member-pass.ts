import type { FleetSettings } from '../../../lib/fleet/config-schema.ts';
import type { FleetPass } from '../../../lib/fleet/context.ts';
import type { Member } from '../../../lib/fleet/fleet.ts';
import type { HubRecord } from './record.ts';

/** What joining and leaving both work with. */
export interface MemberPass {
  member: Member;
  record: HubRecord;
  settings: FleetSettings;
  context: FleetPass;
}
