// @ts-check
import { createHash, randomUUID } from 'node:crypto';
import { existsSync, lstatSync, mkdirSync, readdirSync, readlinkSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, resolve } from 'node:path';
import { SetupError } from './processes.mjs';

const ABANDONED_AFTER_MS = 6 * 3600 * 1000;

/**
 * Where a tool is, or will be, outside the checkout. Another recipe gives another place.
 * @param {string} name
 * @param {string[]} recipe
 * @returns {string}
 */
export function cacheEntry(name, recipe) {
  const root =
    process.env.FLEETBEAT_CACHE || join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'fleetbeat');
  const digest = createHash('sha256').update(JSON.stringify([process.platform, process.arch, recipe]));
  return resolve(root, `${name}-${digest.digest('hex').slice(0, 8)}`);
}

/**
 * A conda environment cannot be moved, so each attempt fills a folder of its own, and the entry is a link made last.
 * An interrupted attempt is therefore never used, and of two at once the first to finish wins.
 * @param {string} entry
 * @param {(folder: string) => Promise<void>} fill Makes the folder and fills it.
 * @returns {Promise<void>}
 */
export async function fillEntry(entry, fill) {
  prepare(entry);
  const attempt = `${entry}.${randomUUID().slice(0, 8)}`;
  try {
    await fill(attempt);
    symlinkSync(basename(attempt), entry);
  } catch (error) {
    rmSync(attempt, { recursive: true, force: true });
    if (!existsSync(entry)) throw error;
  }
}

/**
 * Clears away what killed attempts left, and a link whose folder someone deleted.
 * @param {string} entry
 * @returns {void}
 */
function prepare(entry) {
  const root = dirname(entry);
  try {
    mkdirSync(root, { recursive: true });
  } catch (cause) {
    throw new SetupError(`Cannot keep tools in ${root}. Set FLEETBEAT_CACHE to a folder that you can write.`, {
      cause,
    });
  }
  if (!existsSync(entry)) rmSync(entry, { force: true });
  const inUse = existsSync(entry) ? readlinkSync(entry) : undefined;
  for (const name of readdirSync(root)) {
    if (!name.startsWith(`${basename(entry)}.`) || name === inUse) continue;
    const changedAt = lstatSync(join(root, name), { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Date.now() - changedAt > ABANDONED_AFTER_MS) rmSync(join(root, name), { recursive: true, force: true });
  }
}
