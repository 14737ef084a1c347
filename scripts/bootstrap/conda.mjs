// @ts-check
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { cacheEntry, fillEntry } from './cache.mjs';
import { findProgram, runQuietly, SetupError, withProgress } from './processes.mjs';

/** @returns {string | undefined} */
function findConda() {
  // After "shell init" these are shell functions, and only the variables lead to the programs.
  const candidates = [
    findProgram('micromamba'),
    process.env.MAMBA_EXE,
    findProgram('mamba'),
    findProgram('conda'),
    process.env.CONDA_EXE,
  ];
  return candidates.find((path) => path && existsSync(path));
}

/**
 * Gives the bin folder of an environment with these conda-forge packages, making it the first time.
 * @param {string} name
 * @param {string[]} packages
 * @returns {Promise<string>}
 */
export async function fromCondaForge(name, packages) {
  const entry = cacheEntry(name, packages);
  if (!existsSync(entry)) {
    const conda = findConda();
    if (!conda) throw new SetupError('There is no micromamba, mamba or conda on PATH.');
    const create = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    await withProgress(`Fetching ${packages.join(', ')} from conda-forge, once`, () =>
      fillEntry(entry, (folder) => runQuietly(conda, [...create, '--prefix', folder, ...packages])),
    );
  }
  return join(entry, 'bin');
}
