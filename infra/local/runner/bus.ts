import { randomUUID } from 'node:crypto';
import type { EventBridgeEvent } from 'aws-lambda';
import type { EventPattern } from './definition.ts';
import { ACCOUNT_ID } from './intrinsics.ts';

export type BusEvent = EventBridgeEvent<string, Record<string, unknown>>;

export interface BusEntry {
  EventBusName?: string;
  Source?: string;
  DetailType?: string;
  Detail?: string;
}

export function busEvent(source: string, type: string, detail: BusEvent['detail'], region: string, at: Date): BusEvent {
  return {
    version: '0',
    id: randomUUID(),
    'detail-type': type,
    source,
    account: ACCOUNT_ID,
    time: at.toISOString().replace(/\.\d+Z$/, 'Z'),
    region,
    resources: [],
    detail,
  };
}

/** Undefined when EventBridge would refuse the entry. */
export function eventOfEntry({ Source, DetailType, Detail }: BusEntry, region: string): BusEvent | undefined {
  if (!Source || !DetailType || !Detail?.trimStart().startsWith('{')) return undefined;
  try {
    return busEvent(Source, DetailType, JSON.parse(Detail), region, new Date());
  } catch {
    return undefined;
  }
}

/** Lists of exact values are all that our rules use. */
export function matchesPattern(pattern: EventPattern, event: unknown): boolean {
  return Object.entries(pattern).every(([field, wanted]) => {
    const found: unknown = Reflect.get(Object(event), field);
    if (!Array.isArray(wanted)) return matchesPattern(wanted, found);
    if (wanted.some((value) => typeof value === 'object' && value !== null)) {
      throw new Error(`the runner matches exact values only, and the pattern for ${field} has an operator`);
    }
    return [found].flat().some((value) => wanted.includes(value));
  });
}
