import type { MetricName } from '../../lib/metrics.ts';
import { deadLetterQueueName, deployedName, FUNCTION_NAMES, METRICS_NAMESPACE, stackName } from './names.ts';

/** A metric of one dimension, as alarms and the dashboard name it. */
export interface Series {
  namespace: string;
  name: string;
  dimension: [name: string, value: string];
}

export function ownMetric(stage: string, name: MetricName): Series {
  return { namespace: METRICS_NAMESPACE, name, dimension: ['service', stackName(stage)] };
}

export function lambdaMetrics(stage: string, name: string): Series[] {
  return FUNCTION_NAMES.map((each) => ({
    namespace: 'AWS/Lambda',
    name,
    dimension: ['FunctionName', deployedName(stage, each)],
  }));
}

const sqsMetric = (name: string, queue: string): Series => ({
  namespace: 'AWS/SQS',
  name,
  dimension: ['QueueName', queue],
});

export function queueAges(stage: string): Series[] {
  return FUNCTION_NAMES.map((name) => sqsMetric('ApproximateAgeOfOldestMessage', deployedName(stage, name)));
}

export function deadLetterCounts(stage: string): Series[] {
  return FUNCTION_NAMES.map((name) =>
    sqsMetric('ApproximateNumberOfMessagesVisible', deadLetterQueueName(stage, name)),
  );
}
