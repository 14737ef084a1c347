/** Computes on first use, and never again. */
export function once<T>(compute: () => Promise<T>): () => Promise<T> {
  let result: Promise<T> | undefined;
  return () => {
    result ??= compute();
    return result;
  };
}

/** Computes once per key. A throw is remembered too, so that many readers of one broken file parse it once. */
export function oncePerKey<K extends object, V>(compute: (key: K) => V): (key: K) => V {
  const outcomes = new WeakMap<K, { value: V } | { error: unknown }>();
  return (key) => {
    let outcome = outcomes.get(key);
    if (!outcome) {
      try {
        outcome = { value: compute(key) };
      } catch (error) {
        outcome = { error };
      }
      outcomes.set(key, outcome);
    }
    if ('error' in outcome) throw outcome.error;
    return outcome.value;
  };
}
