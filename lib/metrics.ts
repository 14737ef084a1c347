/** Every metric that the functions emit, with its CloudWatch unit. */
export const METRIC_UNITS = {
  Ticks: 'Count',
  Passes: 'Count',
  PassesFailed: 'Count',
  MessagesExpired: 'Count',
  DeadLetters: 'Count',
  ConfigurationInvalid: 'Count',
  ClusterUnhealthy: 'Count',
  HubUnreachable: 'Count',
  ObserverIsolated: 'Count',
  CertificateExpiring: 'Count',
  RemoteClusterCheckDuration: 'Seconds',
} as const;

export type MetricName = keyof typeof METRIC_UNITS;

/** With `cluster`, the value is also kept per cluster, if the configuration asks for that. */
export type RecordMetric = (name: MetricName, value: number, cluster?: string) => void;
