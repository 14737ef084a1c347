import { InputError } from '../../lib/errors.ts';

export const FUNCTION_NAMES = ['report-status', 'check-clusters', 'mirror-manifests', 'heartbeat'] as const;
export const METRICS_NAMESPACE = 'fleetbeat';
export const DEFAULT_STAGE = 'dev';

/** Also the name of the stage's bus, topic and dashboard, and the `service` dimension of its metrics. */
export function stackName(stage: string): string {
  // The longest name made from it, a role's, must fit in 64 characters.
  if (!/^[a-zA-Z0-9][a-zA-Z0-9-]{0,19}$/.test(stage)) {
    throw new InputError(`the stage ${JSON.stringify(stage)} is not valid: use at most 20 letters, digits and "-"`);
  }
  return `fleetbeat-${stage}`;
}

/** The name of the Lambda function and of its queue. */
export const deployedName = (stage: string, name: string): string => `${stackName(stage)}-${name}`;
export const deadLetterQueueName = (stage: string, name: string): string => `${deployedName(stage, name)}-dead-letters`;

export function logicalId(name: string, part: 'Queue' | 'DeadLetters' | 'Role'): string {
  return name.replace(/(?:^|-)(\w)/g, (_, letter: string) => letter.toUpperCase()) + part;
}
