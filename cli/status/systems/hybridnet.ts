import { RemoteCluster } from '../../../functions/check-clusters/hybridnet/kinds.ts';
import { latest, NOT_REPORTED, type Reading, type RecordSystem } from '../reading.ts';

/** A settled check writes nothing, so the record has no heartbeat by which it could be found stale. */
function readingOf({ status }: RemoteCluster): Reading {
  const { state, conditions = [] } = status ?? {};
  if (!state) return NOT_REPORTED;
  const since = latest(conditions.map(({ lastTransitionTime }) => lastTransitionTime));
  if (state === 'Ready') return { health: 'healthy', since, reason: state };
  const failing = conditions.filter((each) => each.status !== 'True').map(({ type, message }) => `${type}: ${message}`);
  return { health: state === 'NotReady' ? 'unhealthy' : 'unknown', since, reason: [state, ...failing].join('; ') };
}

export const hybridnet: RecordSystem = {
  name: 'hybridnet',
  async read({ hub, config }) {
    const records = config.hybridnet ? await hub.list(RemoteCluster) : [];
    return records.map((record) => ({ cluster: record.metadata.name, ...readingOf(record) }));
  },
};
