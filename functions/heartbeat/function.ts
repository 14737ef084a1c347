import { type FleetFunction, memberNames } from '../../lib/fleet/context.ts';
import { fleetAgents } from './fleet/reconciler.ts';

export const heartbeat: FleetFunction = {
  name: 'heartbeat',
  reconcilers: [fleetAgents],
  acceptsForce: true,
  knownClusters: memberNames,
};
