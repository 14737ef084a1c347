import { DocumentError, parseDocument } from '../../document.ts';
import { CredentialsError, withPrefix } from '../../errors.ts';
import { isRecord } from '../../kube/responses.ts';
import { IN_CLUSTER_HOST, type SavedCredential } from './credential.ts';
import { eksLogin, type Login, readExecPlugin } from './exec-plugin.ts';
import { type Fields, GoJsonFields, secretFields } from './fields.ts';
import { pemField } from './pem.ts';

/** Reads an Argo CD cluster Secret, whose `config` is JSON of Argo CD's own. */
export function readArgoSecret(manifest: Fields): SavedCredential {
  const secret = secretFields(manifest.raw('data'), manifest.raw('stringData'));
  const config = configOf(secret);
  const tls = config.child('tlsClientConfig');
  // Argo CD prefers an AWS login or a plugin to a token or a password.
  const login = config.has('awsAuthConfig') || config.has('execProviderConfig') ? () => readLogin(config) : undefined;
  return {
    label: 'config',
    entryName: secret.text('name'),
    server: secret.required('server'),
    ca: pemField(tls, 'caData'),
    insecure: tls.flag('insecure') ? tls.labelled('insecure') : undefined,
    tlsServerName: tls.text('serverName'),
    proxyUrl: config.labelled('proxyUrl'),
    cert: pemField(tls, 'certData'),
    key: pemField(tls, 'keyData'),
    ...(login
      ? { plugin: login }
      : {
          token: config.labelled('bearerToken'),
          username: config.text('username'),
          password: config.exact('password'),
        }),
  };
}

/** Whether a Secret's `data` stands for the cluster that Argo CD itself runs in. */
export function isArgoOwnCluster(data: Record<string, string> | undefined): boolean {
  try {
    // Discovery asks this of every Secret, so the rest is decoded only if it matters.
    const server = secretFields({ server: data?.server }).text('server') ?? '';
    const host = URL.parse(server.includes('://') ? server : `https://${server}`)?.hostname ?? '';
    // Behind a proxy, that address is another cluster's.
    return IN_CLUSTER_HOST.test(host) && !configOf(secretFields(data)).has('proxyUrl');
  } catch {
    // Its member reports what is wrong, and fails alone.
    return false;
  }
}

function configOf(secret: Fields): Fields {
  try {
    const config = parseDocument(secret.text('config') ?? '{}', 'text');
    if (isRecord(config)) return new GoJsonFields(config, 'config.');
  } catch (error) {
    throw error instanceof DocumentError ? withPrefix('config ', error, CredentialsError) : error;
  }
  throw secret.error('config', 'is not a JSON object', 'add the cluster to Argo CD again');
}

function readLogin(config: Fields): Login {
  if (!config.has('awsAuthConfig')) return readExecPlugin(config, 'execProviderConfig');
  const aws = config.child('awsAuthConfig');
  const eks = { name: aws.required('clusterName').value, roleArn: aws.text('roleARN') };
  return eksLogin(eks, aws.has('profile') ? [aws.label('profile')] : [], config, 'awsAuthConfig');
}
