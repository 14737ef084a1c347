import { writeFileSync } from 'node:fs';
import { configJsonSchema } from '../lib/fleet/json-schema.ts';

writeFileSync(new URL('../fleetbeat.schema.json', import.meta.url), `${JSON.stringify(configJsonSchema(), null, 2)}\n`);
