import { clusternet } from './clusternet.ts';
import { fleet } from './fleet.ts';
import { ocm } from './ocm.ts';
import type { HubSystem } from './system.ts';

/** In the order of their columns. */
export const SYSTEMS: HubSystem[] = [ocm, clusternet, fleet];
