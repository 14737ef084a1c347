import { DAY_SECONDS } from '../../lib/duration.ts';
import type { Cluster } from '../../lib/kube/cluster.ts';
import { readClusterUid } from '../../lib/kube/discovery.ts';
import type { Validity } from '../../lib/kube/handshake.ts';
import type { NodeSummary } from '../../lib/kube/node-summary.ts';
import { counted } from '../../lib/text.ts';
import { wholeSeconds } from '../../lib/time.ts';

const DAY_MS = DAY_SECONDS * 1000;
/** Nobody renews by hand a certificate that is issued for a month or less. */
const SHORT_LIFE_MS = 31 * DAY_MS;

/** The message of NodesNotReady, or false. A cluster with no nodes has none too few. */
export function judgeNodes({ count, readiness: { ready } }: NodeSummary, minPercent: number): string | false {
  if (ready * 100 >= count * minPercent) return false;
  return `${ready} of ${counted(count, 'node')} ready, which is under ${minPercent}%; see \`kubectl describe nodes\``;
}

export function isExpiring(certificate: Validity | undefined, days: number, now: Date): certificate is Validity {
  if (!certificate || days === 0) return false;
  const endsAt = certificate.notAfter.getTime();
  return endsAt - certificate.notBefore.getTime() > SHORT_LIFE_MS && endsAt - now.getTime() < days * DAY_MS;
}

/**
 * The message of CertificateExpiring, or false; undefined if the server's certificate is not known. `client` has just
 * had a response.
 */
export async function judgeCertificates(client: Cluster, days: number, now: Date): Promise<string | false | undefined> {
  let seen = await client.certificates();
  if (isExpiring(seen.server, days, now)) {
    // Only a full handshake shows that it has been renewed.
    await client.reconnect();
    await readClusterUid(client);
    seen = await client.certificates();
  }
  const ending = ({ notAfter }: Validity): string =>
    `${notAfter < now ? 'expired' : 'expires'} on ${wholeSeconds(notAfter)}`;
  const findings = [
    isExpiring(seen.server, days, now) && `the API server's certificate ${ending(seen.server)}; renew it`,
    isExpiring(seen.client, days, now) && `fleetbeat's client certificate ${ending(seen.client)}; store a new one`,
  ].filter(Boolean);
  if (findings.length > 0) return findings.join('; ');
  return seen.server || (await client.address()).server.startsWith('http:') ? false : undefined;
}
