import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';

const SCRIPT = `
const pids = new Set();
require('node:readline').createInterface({ input: process.stdin })
  .on('line', (line) => (line > 0 ? pids.add(Number(line)) : pids.delete(-line)))
  .on('close', () => { for (const pid of pids) try { process.kill(pid, 'SIGKILL'); } catch {} });
`;

export interface Reaper {
  watch(child: ChildProcess): void;
  stop(): Promise<void>;
}

/** A process that kills our containers when we die: one that is busy would not notice by itself. */
export function startReaper(): Reaper {
  const reaper = spawn(process.execPath, ['-e', SCRIPT], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
    env: {},
  });
  const exited = once(reaper, 'exit');
  reaper.stdin.on('error', () => {});
  return {
    watch(child) {
      reaper.stdin.write(`${child.pid}\n`);
      child.once('exit', () => reaper.stdin.write(`-${child.pid}\n`));
    },
    async stop() {
      reaper.stdin.end();
      await exited;
    },
  };
}
