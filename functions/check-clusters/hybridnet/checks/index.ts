import { bidirectionalConnection } from './bidirectional-connection.ts';
import type { Check } from './check.ts';
import { healthProbe } from './health-probe.ts';
import { overlayNetIdMatch } from './overlay-net-id-match.ts';
import { subnetNonCross } from './subnet-non-cross.ts';

/** In the order of their conditions. A cluster is Ready when all of them pass. */
export const CHECKS: Check[] = [healthProbe, bidirectionalConnection, overlayNetIdMatch, subnetNonCross];
