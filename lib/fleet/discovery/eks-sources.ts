import pMap from 'p-map';
import { CredentialsError } from '../../errors.ts';
import { isAwsNotFound } from '../aws/aws-call.ts';
import type { AwsIdentity, Eks } from '../aws/eks.ts';
import type { DiscoverySettings } from '../config-schema.ts';
import type { DiscoverySource, Findings } from './source.ts';

const CONCURRENT_CALLS = 8;

/** One source for each region and role, so that each fails alone. */
export function eksSources(settings: NonNullable<DiscoverySettings['eks']>, eks: Eks): DiscoverySource[] {
  const { regions, roleArns, externalId, tags } = settings;
  return (roleArns?.length ? roleArns : [undefined]).flatMap((roleArn) =>
    regions.map((region) => ({
      origin: 'eks',
      key: ['eks', region, roleArn].filter(Boolean).join('/'),
      find: ({ signal }) => findClusters(eks, { region, roleArn, externalId }, tags, signal),
    })),
  );
}

async function findClusters(
  eks: Eks,
  identity: AwsIdentity,
  wanted: Record<string, string>,
  signal: AbortSignal,
): Promise<Findings> {
  const findings: Required<Findings> = { found: [], unreadable: [] };
  const examine = async (name: string): Promise<void> => {
    const cluster = { ...identity, name };
    try {
      const { arn, server, tags } = await eks.describe(cluster, { signal, fresh: false });
      if (!server || Object.entries(wanted).some(([tag, value]) => tags[tag] !== value)) return;
      findings.found.push({ name, id: arn ?? server, access: { eks: cluster } });
    } catch (error) {
      if (!(error instanceof CredentialsError) || error.retryable) throw error;
      // One that is not found was deleted since the list.
      if (!isAwsNotFound(error)) findings.unreadable.push({ name, error });
    }
  };
  await pMap(await eks.listNames(identity, signal), examine, { concurrency: CONCURRENT_CALLS });
  return findings;
}
