// `npm run package`: `fleetbeat deploy --package-only`, on the example where there is no configuration yet.
import { existsSync } from 'node:fs';

const isChosen = process.argv.some((argument) => argument.startsWith('--config'));
const config =
  process.env.FLEETBEAT_CONFIG || (existsSync('fleetbeat.yaml') ? 'fleetbeat.yaml' : 'fleetbeat.example.yaml');
if (!isChosen) console.error(`Packaging with ${config}`);
process.argv.splice(2, 0, 'deploy', '--package-only', '--config', config);
await import('../cli/main.ts');
