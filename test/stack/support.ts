import { execFile } from 'node:child_process';
import { cpSync, globSync, readFileSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { beforeAll } from 'vitest';
import { useTempDir } from '../support/temp-dir.ts';

export interface Finished {
  code: number;
  output: string;
}

export function run(program: string, args: string[], cwd: string): Promise<Finished> {
  return new Promise((done) =>
    execFile(program, args, { cwd }, (error, stdout, stderr) =>
      done({ code: error ? Number(error.code ?? 1) : 0, output: stdout + stderr }),
    ),
  );
}

/** The command, from the files that npm ships. In the clone, a deploy would rebuild dist/ under the other tests. */
export function useInstalledCommand(): (args: string[], cwd: string) => Promise<Finished> {
  const installed = useTempDir();
  beforeAll(() => {
    const { files } = JSON.parse(readFileSync('package.json', 'utf8'));
    for (const file of globSync(['package.json', ...files]))
      cpSync(file, join(installed.path, file), { recursive: true });
    symlinkSync(resolve('node_modules'), join(installed.path, 'node_modules'));
  });
  return (args, cwd) => run(process.execPath, [join(installed.path, 'dist/cli.mjs'), ...args], cwd);
}

/** Calls an AWS API of the JSON protocol, such as `events AWSEvents.ListRules`, on the emulator. */
export async function aws(service: string, target: string, input: object) {
  const response = await fetch(String(process.env.AWS_ENDPOINT_URL), {
    method: 'POST',
    headers: {
      authorization: `AWS4-HMAC-SHA256 Credential=test/20300101/us-east-1/${service}/aws4_request, SignedHeaders=host, Signature=0`,
      'content-type': `application/x-amz-json-1.${service === 'sqs' ? 0 : 1}`,
      'x-amz-target': target,
    },
    body: JSON.stringify(input),
  });
  const text = await response.text();
  if (!response.ok) throw new Error(`${target}: ${text}`);
  return JSON.parse(text || '{}');
}
