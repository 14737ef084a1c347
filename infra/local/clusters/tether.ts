import { type ChildProcess, spawn } from 'node:child_process';
import { closeSync, mkdtempSync, openSync, readFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// No handler runs on SIGKILL, but the kernel always closes a dead process's pipes. So each server and each folder
// has a shell that waits for the end of a pipe from us, in a session of its own that a closing terminal cannot reach.
const RUN_UNTIL_PIPE_CLOSES = 'exec 3<&0; { read -r _ <&3; kill -KILL 0; } & exec "$@" </dev/null 3<&-';
const REMOVE_WHEN_PIPE_CLOSES = 'read -r _; rm -rf "$1" || { sleep 1; rm -rf "$1"; }';

export interface Server {
  hasExited(): boolean;
  signal(name: NodeJS.Signals): void;
  kill(): Promise<void>;
  lastLogLines(): string;
}

export interface TempFolder {
  path: string;
  remove(): Promise<void>;
}

function endOf(child: ChildProcess): Promise<void> {
  return new Promise((resolve) => {
    child.once('exit', () => resolve()).once('error', () => resolve());
  });
}

/** Starts a server that cannot outlive this process. */
export function spawnServer(program: string, args: string[], logFile: string): Server {
  const log = openSync(logFile, 'w');
  const child = spawn('/bin/sh', ['-c', RUN_UNTIL_PIPE_CLOSES, 'sh', program, ...args], {
    detached: true,
    stdio: ['pipe', log, log],
    // etcd reads every ETCD_* variable, and a proxy must not come between two loopback ports.
    // Collecting garbage less often makes an API server cheaper to start.
    env: { PATH: process.env.PATH, GOGC: '300' },
  });
  closeSync(log);
  let exited = false;
  const ended = endOf(child).then(() => {
    exited = true;
    child.stdin?.destroy();
  });
  return {
    hasExited: () => exited,
    signal: (name) => void child.kill(name),
    kill: () => {
      child.kill('SIGKILL');
      return ended;
    },
    lastLogLines: () => readFileSync(logFile, 'utf8').trimEnd().split('\n').slice(-8).join('\n'),
  };
}

/** Makes a private folder that cannot outlive this process. */
export function makeTempFolder(prefix: string): TempFolder {
  const path = mkdtempSync(join(tmpdir(), prefix));
  const remover = spawn('/bin/sh', ['-c', REMOVE_WHEN_PIPE_CLOSES, 'sh', path], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  const ended = endOf(remover);
  return {
    path,
    remove: () => {
      remover.stdin.destroy();
      return ended;
    },
  };
}
