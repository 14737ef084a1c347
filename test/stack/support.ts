import { execFile } from 'node:child_process';
import { resolve } from 'node:path';

export interface Finished {
  code: number;
  output: string;
}

export function run(program: string, args: string[], cwd: string, env = {}): Promise<Finished> {
  return new Promise((done) =>
    execFile(program, args, { cwd, env: { ...process.env, ...env } }, (error, stdout, stderr) =>
      done({ code: error ? Number(error.code ?? 1) : 0, output: stdout + stderr }),
    ),
  );
}

export const fleetbeat = (args: string[], cwd: string, env = {}): Promise<Finished> =>
  run(process.execPath, [resolve('dist/cli.mjs'), ...args], cwd, env);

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
