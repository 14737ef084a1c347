import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/** What client-node's kubeconfig module imports for requests and logins that we never make through it. */
const UNUSED_BY_US =
  /^(undici|openid-client|socks|socks-proxy-agent|hpagent|jsonpath-plus|rfc4648|\.\/gen\/index\.js)$/;

/** @type {import('esbuild').Plugin} */
const trimKubernetesClient = {
  name: 'trim-kubernetes-client',
  setup(build) {
    build.onResolve({ filter: UNUSED_BY_US }, ({ importer, path }) =>
      /@kubernetes[\\/]client-node/.test(importer) ? { path, namespace: 'unused' } : undefined,
    );
    // CommonJS, because esbuild lets any name be imported from it.
    build.onLoad({ filter: /./, namespace: 'unused' }, () => ({ contents: 'module.exports = {};' }));
  },
};

/**
 * One self-contained ES module. What is loaded with `import()` stays in the file, but is evaluated on first use.
 * @param {string} entry
 * @returns {import('esbuild').BuildOptions}
 */
export function bundleOptions(entry) {
  return {
    absWorkingDir: ROOT,
    entryPoints: [entry],
    bundle: true,
    platform: 'node',
    format: 'esm',
    target: 'node22',
    minify: true,
    legalComments: 'eof',
    mainFields: ['module', 'main'],
    banner: {
      js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
    },
    plugins: [trimKubernetesClient],
    logLevel: 'warning',
  };
}
