/** Aborts on Ctrl-C, on a request to end, or when nobody reads our output any more. A second Ctrl-C ends us at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const abort = (): void => controller.abort();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, abort);
  process.stdout.once('error', abort);
  return controller.signal;
}
