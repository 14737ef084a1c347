import { repeat, waitFor } from '../waiting.ts';
import { restOf, type Stage } from './stage.ts';

export const KILL_FAULT = 'handler killed';

/** Kills all containers of one function, at a moment when one is at work. */
export function killHandlers(stage: Stage): Promise<void> {
  const { runner, chance, signal, fired } = stage;
  const nextFunction = chance.deck(runner.functions);
  const kill = async (): Promise<void> => {
    const { name } = nextFunction();
    if ((await waitFor(() => runner.running(name) > 0, 5, signal)) && (await runner.kill(name)) > 0) fired(KILL_FAULT);
  };
  return repeat(signal, () => 1.5 * restOf(stage), kill);
}
