import { clusterProfile } from './cluster-profile.ts';
import { clusternet } from './clusternet.ts';
import { fleet } from './fleet.ts';
import { hybridnet } from './hybridnet.ts';
import { mirror } from './mirror.ts';
import { ocm } from './ocm.ts';
import type { HubSystem } from './system.ts';

/** In the order of their columns. */
export const SYSTEMS: HubSystem[] = [clusterProfile, ocm, clusternet, fleet, mirror, hybridnet];
