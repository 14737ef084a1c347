import { insist, pause, repeat } from '../waiting.ts';
import { CACHED_LOGIN } from '../world/logins.ts';
import { CLUSTERS } from '../world/world.ts';
import { restOf, type Stage } from './stage.ts';

/** Longer than a confirmation, so that 401s would be written as ill health if they counted. */
const UNSTORED_SECONDS = 5;

/** Revokes a cluster's token and certificate, and stores the new ones a little later. */
export function rotateCredentials(stage: Stage): Promise<void> {
  const { world, pace, chance, signal } = stage;
  const nextCluster = chance.deck(CLUSTERS.filter((name) => !pace.isShort || name !== CACHED_LOGIN));
  const rotate = async (): Promise<void> => {
    const { login } = world.sites[nextCluster()];
    // It fails, and changes nothing, if the cluster is down.
    await login.replace().catch(() => {});
    await pause(UNSTORED_SECONDS, signal);
    await insist(() => login.store());
  };
  return repeat(signal, () => 2 * restOf(stage), rotate);
}
