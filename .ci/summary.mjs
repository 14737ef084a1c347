// Usage: summary.mjs VITEST_JSON [FAILED_STEP...]
import { existsSync, readFileSync } from 'node:fs';

const [reportFile, ...failedSteps] = process.argv.slice(2);
const files = existsSync(reportFile) ? JSON.parse(readFileSync(reportFile, 'utf8')).testResults : [];
const tests = files.flatMap((file) => file.assertionResults);
const passed = tests.filter(({ status }) => status === 'passed').length;

// Everything is installed here, so a test that did not run, as after a failed hook, has failed.
const unpassed = tests.filter(({ status }) => status !== 'passed');
const unloaded = files.filter((file) => file.status === 'failed' && file.assertionResults.length === 0);
const failures = [
  ...unpassed.map(({ status, fullName }) => `${status}: ${fullName}`),
  ...unloaded.map(({ name }) => `did not load: ${name}`),
];
const unexplainedSteps = failedSteps.filter((step) => step !== 'test' || failures.length === 0);
failures.push(...unexplainedSteps.map((step) => `failed: npm run ${step}`));

console.log([...failures, `${passed} passed, ${failures.length} failed`].join('\n'));
process.exitCode = failures.length > 0 || passed === 0 ? 1 : 0;
