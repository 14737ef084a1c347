import type { Row } from '../status/fleet-status.ts';
import { type Finding, failed, ok, warning } from './finding.ts';

/** These are on for every member or for none, so the configuration cannot say that one stays out. */
const FOUND_BY_NAME = ['ocm', 'fleet'];

/** Whether fleetbeat can write a cluster's records. What they say of its health is for `status` to show. */
export function checkRecords(rows: Row[], isMirrored: boolean): Finding[] {
  const hasOtherWork = isMirrored || rows.some(({ health }) => health !== 'no record');
  const findings = rows.flatMap(({ system, health, reason, fix }): Finding[] => {
    const detail = `${system}: ${reason}`;
    if (health === 'no record' && hasOtherWork && FOUND_BY_NAME.includes(system)) {
      return [warning('records', detail, `none if it stays out of ${system}; otherwise ${fix}`)];
    }
    if (fix) return [failed('records', detail, fix)];
    if (health === 'unreadable') return [failed('records', detail, 'mend what is reported for the hub')];
    if (health === 'no record') return [warning('records', detail, `add them if it belongs to ${system}`)];
    if (health === 'stale') return [warning('records', detail, 'start `fleetbeat serve`, or deploy')];
    return [];
  });
  return findings.length > 0 || rows.length === 0 ? findings : [ok('records')];
}
