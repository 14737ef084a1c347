import { Option } from 'commander';

export const DEFAULT_CONFIG = 'fleetbeat.yaml';

export const configOption = (): Option =>
  new Option('--config <file>', 'the configuration file, or ssm:<name>').default(DEFAULT_CONFIG);

export const jsonOption = (): Option => new Option('--json', 'print JSON');

/** Help text that follows the options. */
export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  ${line}`).join('\n')}`;
}
