import { existsSync, readdirSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build as bundle } from 'esbuild';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));

/**
 * protobufjs takes `long` if it finds it, for 64-bit fields. We decode none.
 * @type {import('esbuild').Plugin}
 */
const omitLong = {
  name: 'omit-long',
  setup(build) {
    build.onLoad({ filter: /node_modules[\\/]long[\\/]/ }, () => ({ contents: 'module.exports = null;' }));
  },
};

/**
 * An AWS client keeps the shapes of all its commands and errors in one file, and two things there stop esbuild from
 * dropping the unused ones. It takes `64 | 0` for a side effect, so that is worked out here. And each error registers
 * a class, though we read only an error's name and status, which the service's base error has too. SQS and STS keep
 * their classes, because their errors have another name on the wire.
 * @param {import('esbuild').OnLoadArgs} file
 * @returns {Promise<import('esbuild').OnLoadResult>}
 */
async function loadAwsSchemas({ path }) {
  const source = await readFile(path, 'utf8');
  const contents = source.replace(/\b(64|128) \| (\d+)\b/g, (_, kind, member) => String(kind | member));
  if (/client-(sqs|sts)/.test(path)) return { contents };
  return { contents: contents.replace(/^n0_registry\.registerError\(.*$/gm, '') };
}

/**
 * Importing a built-in module reads every one of its exports, and for node:http that loads all of undici. Imports are
 * also hoisted out of code that is meant to load late. `require` does neither.
 * @type {import('esbuild').Plugin}
 */
export const requireBuiltins = {
  name: 'require-builtins',
  setup(build) {
    build.onResolve({ filter: /^node:/ }, ({ kind, path }) =>
      kind === 'require-call' ? undefined : { path, namespace: 'builtin' },
    );
    build.onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({
      contents: `module.exports = require('${path}');`,
    }));
  },
};

/**
 * Behind `import()`, esbuild keeps every command of an AWS client. So each file that names the commands we use is
 * first bundled alone, with its client. What the clients share stays outside, to be bundled once.
 * @type {import('esbuild').Plugin}
 */
const trimAwsClients = {
  name: 'trim-aws-clients',
  setup(outer) {
    /** @type {import('esbuild').Plugin} */
    const leaveShared = {
      name: 'leave-shared',
      setup(inner) {
        inner.onLoad({ filter: /[\\/]schemas_0\.js$/ }, loadAwsSchemas);
        inner.onResolve({ filter: /^[@a-z]/ }, async ({ path, kind, resolveDir }) => {
          if (kind === 'entry-point' || path.startsWith('@aws-sdk/client-')) return undefined;
          const found = await outer.resolve(path, { kind, resolveDir });
          return { path: found.path, external: true, sideEffects: found.sideEffects, errors: found.errors };
        });
      },
    };
    outer.onLoad({ filter: /[\\/]lib[\\/].*-sdk\.ts$/ }, async ({ path }) => {
      const options = { ...bundleOptions(path), minify: false, banner: {}, plugins: [leaveShared] };
      return { contents: (await bundle({ ...options, write: false })).outputFiles?.[0]?.text };
    });
  },
};

/**
 * A system keeps what runs in one function in a file of that function's name. This empties those files for `names`.
 * @param {string[]} names
 * @returns {import('esbuild').Plugin}
 */
function leaveOutFunctions(names) {
  return {
    name: 'leave-out-functions',
    setup(build) {
      build.onResolve({ filter: new RegExp(`^\\./(${names.join('|')})\\.ts$`) }, ({ path, resolveDir }) =>
        dirname(resolveDir) === join(ROOT, 'systems') ? { path, namespace: 'left-out' } : undefined,
      );
      // CommonJS, because esbuild lets any name be imported from it.
      build.onLoad({ filter: /./, namespace: 'left-out' }, () => ({ contents: 'module.exports = {};' }));
    },
  };
}

/**
 * One self-contained ES module. What is loaded with `import()` stays in the file, but is evaluated on first use.
 * @param {string} entry
 * @param {import('esbuild').Plugin[]} [plugins]
 * @returns {import('esbuild').BuildOptions}
 */
export function bundleOptions(entry, plugins = []) {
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
    plugins: [...plugins, omitLong, trimAwsClients, requireBuiltins],
    logLevel: 'warning',
  };
}

export const FUNCTION_NAMES = readdirSync(join(ROOT, 'functions')).filter((name) =>
  existsSync(join(ROOT, 'functions', name, 'handler.ts')),
);

/**
 * The bundle of one Lambda function.
 * @param {string} name
 * @returns {import('esbuild').BuildOptions}
 */
export function functionOptions(name) {
  const others = FUNCTION_NAMES.filter((other) => other !== name);
  return bundleOptions(`functions/${name}/handler.ts`, [leaveOutFunctions(others)]);
}

/** @returns {import('esbuild').BuildOptions} */
export function stackOptions() {
  return { ...bundleOptions('infra/aws/stack.ts', [leaveOutFunctions(FUNCTION_NAMES)]), target: 'node20' };
}
