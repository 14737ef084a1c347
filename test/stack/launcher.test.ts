import { expect, test } from 'vitest';
import { VERSION } from '../../lib/version.ts';
import { run } from './support.ts';

const onNode = (version) => {
  const pretend = `data:text/javascript,Object.defineProperty(process.versions,'node',{value:'${version}'})`;
  return run(process.execPath, ['--import', pretend, 'dist/cli.mjs', '--version'], '.');
};

test.each(['20.20.0', '22.9.0', '22.18.1'])(
  'on Node %s the command says in one line that it is too old',
  async (version) => {
    const output = expect.stringMatching(
      new RegExp(`^fleetbeat needs Node 22.19 or newer, and this is ${version}: .*\n$`),
    );
    expect(await onNode(version)).toEqual({ code: 2, output });
  },
);

test.each(['22.19.0', '24.0.0'])('on Node %s the command runs', async (version) => {
  expect(await onNode(version)).toEqual({ code: 0, output: `${VERSION}\n` });
});
