import { allow, fixedNames, resource, type SystemRights } from './rights.ts';

const RECORDS = {
  v1beta1: resource('cluster.kubernetes-fleet.io/v1beta1/internalmemberclusters'),
  v1alpha1: resource('fleet.azure.com/v1alpha1/internalmemberclusters'),
};

const REMOVED_ON_LEAVE = {
  MultiClusterServiceAgent: resource('networking.fleet.azure.com/v1alpha1/multiclusterservices'),
  ServiceExportImportAgent: resource('networking.fleet.azure.com/v1beta1/serviceexports'),
};

export const fleetRights: SystemRights = {
  hub(config) {
    if (!config.fleet) return [];
    const kind = RECORDS[config.fleet.apiVersion];
    // By name and not by namespace: that exists only while the member is joined, and a Role would go with it.
    const names = fixedNames(config);
    return [allow(['get'], kind, { names }), allow(['patch'], kind, { names, subresource: 'status' })];
  },
  member({ fleet }) {
    if (!fleet) return [];
    const agents = fleet.cleanupOnLeave ? fleet.agentTypes : [];
    return [
      ...agents.map((agent) => allow(['list', 'delete'], REMOVED_ON_LEAVE[agent], { optional: true })),
      { urls: ['/readyz'] },
    ];
  },
};
