import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { attempt } from 'es-toolkit';
import { localDeployment } from '../functions/definition.ts';
import { codeOf } from '../lib/errors.ts';
import type { MemoStore } from '../lib/runtime/manual.ts';
import { note } from './terminal.ts';

/** No queue outlives `run` or `serve`, so alerts opened while the hub was out wait in a file for whichever resolves them. */
export function memoFile(location: string, functionName: string): MemoStore {
  const folder = process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state');
  const path = join(folder, 'fleetbeat', `${localDeployment(location)}-${functionName}.json`);
  let exists = existsSync(path);
  return {
    memos: (exists && attempt(() => JSON.parse(readFileSync(path, 'utf8')))[1]) || [],
    replace(memos) {
      try {
        if (memos.length === 0) return void (exists && rmSync(path, { force: true }));
        mkdirSync(dirname(path), { recursive: true });
        writeFileSync(path, JSON.stringify(memos));
        exists = true;
      } catch (error) {
        note(
          `${path} cannot be written (${codeOf(error)}), so alerts opened by this run may stay open; set XDG_STATE_HOME to a folder that can`,
        );
      }
    },
  };
}
