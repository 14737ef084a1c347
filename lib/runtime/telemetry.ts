import { Logger } from '@aws-lambda-powertools/logger';
import { Metrics } from '@aws-lambda-powertools/metrics';
import type { MiddlewareObj } from '@middy/core';
import { messageOf } from '../errors.ts';
import type { Log } from '../log.ts';
import { METRIC_UNITS, type RecordMetric } from '../metrics.ts';

// All four functions share the one `service` dimension, so that the number of billed metrics is small and fixed.
const serviceName = process.env.POWERTOOLS_SERVICE_NAME || 'fleetbeat';
const logger = new Logger({ serviceName });
const metrics = new Metrics({ serviceName, namespace: process.env.POWERTOOLS_METRICS_NAMESPACE || 'fleetbeat' });

export const lambdaLog: Log = {
  debug: (message, fields = {}) => logger.debug(message, fields),
  info: (message, fields = {}) => logger.info(message, fields),
  warn: (message, fields = {}) => logger.warn(message, fields),
  error: (message, fields = {}) => logger.error(message, fields),
};

export const lambdaMetric: RecordMetric = (name, value, cluster) => {
  metrics.addMetric(name, METRIC_UNITS[name], value);
  if (cluster === undefined) return;
  const single = metrics.singleMetric();
  single.addDimension('cluster', cluster);
  single.addMetric(name, METRIC_UNITS[name], value);
};

/** Stamps log lines with the request, and logs an error that ends the invocation. The error still reaches Lambda. */
export function structuredLogs(functionName: string): MiddlewareObj {
  return {
    before: ({ context }) => logger.appendKeys({ function: functionName, requestId: context.awsRequestId }),
    onError: ({ error }) => logger.error('the invocation failed', { error: messageOf(error) }),
  };
}

export function flushMetrics(): MiddlewareObj {
  const flush = (): void => {
    if (metrics.hasStoredMetrics()) metrics.publishStoredMetrics();
  };
  return { after: flush, onError: flush };
}
