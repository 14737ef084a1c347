import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

/** The folder with serverless.yml and dist/. This module is one level below it, both as source and in a bundle. */
export const PACKAGE_ROOT = dirname(dirname(fileURLToPath(import.meta.url)));

/** Bundles are built from source in a clone, and come ready-made in an installed package. */
export function isClone(): boolean {
  return existsSync(join(PACKAGE_ROOT, 'functions'));
}
