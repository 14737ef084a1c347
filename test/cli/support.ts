import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { onTestFinished } from 'vitest';
import { programPath } from '../../infra/local/clusters/programs.ts';

export const CLI = fileURLToPath(new URL('../../dist/cli.mjs', import.meta.url));

interface Options {
  cwd?: string;
  env?: Record<string, string | undefined>;
  input?: string;
}

/** The output grows while the program runs, and the program ends with the test. */
export function start(program: string, args: string[], { cwd, env, input = '' }: Options = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  const output = { stdout: '', stderr: '' };
  for (const stream of ['stdout', 'stderr'] as const) {
    child[stream].setEncoding('utf8').on('data', (text) => {
      output[stream] += text;
    });
  }
  if (input) child.stdin.end(input);
  onTestFinished(() => void child.kill('SIGKILL'));
  const ended = once(child, 'close').then(([code]) => ({ code: code as number | null, ...output }));
  return { child, output, ended };
}

export const startCli = (args: string[], options?: Options) => start(process.execPath, [CLI, ...args], options);

export const cli = (args: string[], options?: Options) => startCli(args, options).ended;

export const kubectlApply = (kubeconfig: string, input: string) =>
  start(
    programPath('kubectl'),
    ['--kubeconfig', kubeconfig, '--cache-dir', `${kubeconfig}.cache`, 'apply', '-f', '-'],
    {
      input,
    },
  ).ended;
