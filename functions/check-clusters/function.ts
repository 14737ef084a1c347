import { type FleetFunction, memberNames } from '../../lib/fleet/context.ts';
import { profileHealthCheck } from './cluster-profile/health.ts';
import { profilePrune } from './cluster-profile/prune.ts';

export const checkClusters: FleetFunction = {
  name: 'check-clusters',
  reconcilers: [profileHealthCheck, profilePrune],
  knownClusters: memberNames,
};
