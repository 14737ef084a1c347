import type { QueueDepth } from '../runner/runner.ts';
import type { Sandbox, Snapshot } from './sandbox.ts';
import { type Column, tableLines } from './table.ts';

/** The fleet as the hub's records have it, then the queues. */
export function snapshotLines(sandbox: Sandbox, { servers, systems, queues }: Snapshot, width?: number): string[] {
  const members = { title: 'MEMBER', cells: sandbox.members.map((text) => ({ text })) };
  const queueColumn = (title: string, read: (queue: QueueDepth) => string | number): Column => ({
    title,
    cells: queues.map((queue) => ({ text: String(read(queue)) })),
  });
  const queueColumns = [
    queueColumn('QUEUE', (queue) => queue.function),
    queueColumn('DELAYED', (queue) => queue.delayed),
    queueColumn('READY', (queue) => queue.ready),
    queueColumn('IN FLIGHT', (queue) => queue.inFlight),
    queueColumn('DEAD', (queue) => queue.dead),
    queueColumn('BATCHES RUN', (queue) => sandbox.journal.batches.get(queue.function) ?? 0),
  ];
  return [...tableLines([members, servers, ...systems], width), '', ...tableLines(queueColumns, width)];
}

export function kubectlLines({ members, kubectlCommands }: Sandbox): string[] {
  return [`In another terminal (contexts: hub, ${members.join(', ')}):`, ...kubectlCommands.map((line) => `  ${line}`)];
}

export function keysLine({ members }: Sandbox): string {
  return `Stop or restart: ${members.map((name, index) => `[${index + 1}] ${name}`).join('  ')}`;
}
