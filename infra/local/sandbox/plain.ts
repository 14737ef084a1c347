import type { Sandbox } from './sandbox.ts';
import { snapshots } from './snapshots.ts';
import { keysLine, kubectlLines } from './view.ts';

/** Without a terminal: one line for each change. */
export async function showPlainLines(sandbox: Sandbox, signal: AbortSignal): Promise<void> {
  const { journal, members } = sandbox;
  console.log([...kubectlLines(sandbox), ...journal.lines].join('\n'));
  journal.onLine = console.log;
  // A background job that reads its terminal is suspended, so keys are taken from a pipe only.
  if (!process.stdin.isTTY) {
    console.log(`${keysLine(sandbox)} (on standard input)`);
    process.stdin.on('data', (keys) => [...String(keys)].forEach(sandbox.press));
  }

  const shown = new Map<string, string>();
  const show = (subject: string, text: string): void => {
    if (shown.get(subject) !== text) journal.note(`${subject}: ${text}`);
    shown.set(subject, text);
  };
  for await (const { servers, systems, queues } of snapshots(sandbox, signal)) {
    for (const { title, cells } of [servers, ...systems]) {
      for (const [row, { text, tone }] of cells.entries()) if (tone) show(`${members[row]} ${title}`, text);
    }
    for (const queue of queues) if (queue.dead > 0) show(`${queue.function} dead letters`, String(queue.dead));
  }
}
