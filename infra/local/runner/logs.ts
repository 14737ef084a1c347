export interface LogLine {
  function: string;
  /** Of the container's latest invocation; undefined while the bundle loads. */
  requestId: string | undefined;
  text: string;
  /** The line's fields, if it is a JSON object. */
  json?: Record<string, unknown>;
}

export interface Metric {
  function: string;
  namespace: string;
  name: string;
  unit: string;
  dimensions: Record<string, string>;
  value: number;
}

interface Directive {
  Namespace: string;
  Dimensions: string[][];
  Metrics: { Name: string; Unit: string }[];
}

export function fieldsOf(text: string): LogLine['json'] {
  try {
    return text.startsWith('{') ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** The data points that CloudWatch would take from a line in its embedded metric format. */
export function metricsIn({ function: name, json = {} }: LogLine): Metric[] {
  const directives = (json._aws as { CloudWatchMetrics?: Directive[] } | undefined)?.CloudWatchMetrics ?? [];
  return directives.flatMap(({ Namespace, Dimensions, Metrics }) =>
    Dimensions.flatMap((keys) =>
      Metrics.flatMap(({ Name, Unit }) =>
        [json[Name]].flat().map((value) => ({
          function: name,
          namespace: Namespace,
          name: Name,
          unit: Unit,
          dimensions: Object.fromEntries(keys.map((key) => [key, String(json[key])])),
          value: Number(value),
        })),
      ),
    ),
  );
}
