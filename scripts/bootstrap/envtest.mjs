// @ts-check
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { cacheEntry, fillEntry } from './cache.mjs';
import { runQuietly, SetupError, withProgress } from './processes.mjs';

/** @typedef {{ url: string, sha512: string }} Archive */

const DOWNLOAD_TIMEOUT_MS = 10 * 60 * 1000;

/** @returns {Archive} */
export function envtestArchive() {
  const platform = `${process.platform}-${process.arch === 'x64' ? 'amd64' : process.arch}`;
  const archive = JSON.parse(readFileSync(new URL('envtest-archives.json', import.meta.url), 'utf8'))[platform];
  if (!archive) throw new SetupError(`There is no envtest archive for ${platform}.`);
  return archive;
}

/**
 * @param {Archive} archive
 * @returns {Promise<Buffer>}
 */
async function download({ url, sha512 }) {
  const bytes = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_TIMEOUT_MS) })
    .then(async (response) => {
      if (!response.ok) throw new Error(`it answered ${response.status}`);
      return Buffer.from(await response.arrayBuffer());
    })
    .catch((error) => {
      throw new SetupError(`Could not download ${url}: ${error.cause?.message || error.message}.`);
    });
  if (createHash('sha512').update(bytes).digest('hex') === sha512) return bytes;
  throw new SetupError(`${url} does not have the expected SHA-512, so it was not unpacked.`);
}

/**
 * Gives the folder with the archive's etcd, kube-apiserver and kubectl, downloading it the first time.
 * @param {Archive} archive
 * @returns {Promise<string>}
 */
export async function fromEnvtest(archive) {
  const entry = cacheEntry('envtest', [archive.sha512]);
  if (!existsSync(entry)) {
    await withProgress(`Fetching ${archive.url}, once`, async () => {
      const bytes = await download(archive);
      await fillEntry(entry, async (folder) => {
        const file = join(folder, 'envtest.tar.gz');
        mkdirSync(folder);
        writeFileSync(file, bytes);
        await runQuietly('tar', ['-xzf', file, '-C', folder]);
        rmSync(file);
      });
    });
  }
  return join(entry, 'controller-tools', 'envtest');
}
