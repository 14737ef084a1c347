import type { Row } from '../status/fleet-status.ts';
import { type Finding, failed, ok, warning } from './finding.ts';

/** Whether fleetbeat can write a cluster's records. What they say of its health is for `status` to show. */
export function checkRecords(rows: Row[]): Finding[] {
  const findings = rows.flatMap(({ system, health, reason, fix }): Finding[] => {
    const detail = `${system}: ${reason}`;
    if (fix) return [failed('records', detail, fix)];
    if (health === 'unreadable') return [failed('records', detail, 'mend what is reported for the hub')];
    if (health === 'no record') return [warning('records', detail, `add them if it belongs to ${system}`)];
    if (health === 'stale') return [warning('records', detail, 'start `fleetbeat serve`, or deploy')];
    return [];
  });
  return findings.length > 0 || rows.length === 0 ? findings : [ok('records')];
}
