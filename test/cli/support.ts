import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { programPath } from '../../infra/local/clusters/programs.ts';
import { useTempDir } from '../support/temp-dir.ts';

export const CLI = fileURLToPath(new URL('../../dist/cli.mjs', import.meta.url));

interface Options {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: string;
}

/** The output grows while the program runs. */
export function start(program: string, args: string[], { cwd, env, input = '' }: Options = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  if (input) child.stdin.end(input);
  const ended = once(child, 'close').then(([code]) => ({ code: code as number | null, ...output }));
  return { child, output, ended };
}

/** For a command that runs until it is stopped: it ends with the test at the latest. */
export function startCli(args: string[], options?: Options, nodeFlags: string[] = []) {
  const started = start(process.execPath, [...nodeFlags, CLI, ...args], options);
  onTestFinished(() => void started.child.kill('SIGKILL'));
  return started;
}

export const cli = (args: string[], options?: Options) => start(process.execPath, [CLI, ...args], options).ended;

export const kubectlApply = (kubeconfig: string, input: string) =>
  start(
    programPath('kubectl'),
    ['--kubeconfig', kubeconfig, '--cache-dir', `${kubeconfig}.cache`, 'apply', '-f', '-'],
    {
      input,
    },
  ).ended;

export const accessTo = ({ kubeconfig }: { kubeconfig: string }) => ({ kubeconfig: { file: kubeconfig } });

/** Gives a function that writes settings to a new file, and returns the arguments that name it. */
export function useConfigs() {
  const dir = useTempDir();
  return (settings: object): string[] => ['--config', dir.write(`${randomUUID()}.json`, JSON.stringify(settings))];
}
