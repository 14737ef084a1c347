import middy from '@middy/core';
import { deployedFleet } from '../../lib/fleet/context.ts';
import { flushMetrics, structuredLogs } from '../../lib/runtime/telemetry.ts';
import { fourWaysIn } from '../../lib/runtime/ways-in.ts';
import { mirrorManifests } from './function.ts';

export const handler = middy({ timeoutEarlyInMillis: 200 })
  .use([structuredLogs(mirrorManifests.name), flushMetrics()])
  .handler(fourWaysIn(mirrorManifests, deployedFleet));
