import { execFileSync } from 'node:child_process';

/** The end-to-end tests run the bundles, so they are built first. */
export function setup(): void {
  if (process.env.FLEETBEAT_SKIP_BUILD === '1') return;
  execFileSync(process.execPath, ['scripts/build.mjs'], { stdio: 'inherit' });
}
