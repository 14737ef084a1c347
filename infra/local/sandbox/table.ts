import { styleText } from 'node:util';
import { printable, shortened } from '../../../lib/text.ts';

const GAP = '  ';
const COLOURS = { good: 'green', bad: 'red', waiting: 'yellow' } as const;

export interface Cell {
  text: string;
  tone?: keyof typeof COLOURS;
  /** The heartbeat of the record behind the cell. */
  writtenAt?: string;
}

export interface Column {
  title: string;
  cells: Cell[];
}

function labelOf({ text, writtenAt }: Cell, now: number): string {
  const seconds = Math.max(0, Math.floor((now - Date.parse(writtenAt ?? '')) / 1000));
  // Padded, so that a second digit does not shift the columns.
  return Number.isNaN(seconds) ? printable(text) : `${printable(text)} ${`(${seconds}s)`.padEnd(5)}`;
}

/** Columns that do not fit in `width` go into a further block below, which repeats the first column. */
export function tableLines(columns: Column[], width = Number.POSITIVE_INFINITY, now = Date.now()): string[] {
  let room = width;
  const [first, ...others] = columns.map(({ title, cells }, index) => {
    const labels = [title, ...cells.map((cell) => labelOf(cell, now))];
    const size = Math.max(1, Math.min(room, Math.max(...labels.map(({ length }) => length))));
    if (index === 0) room -= size + GAP.length;
    const styles = ['bold' as const, ...cells.map(({ tone }) => tone && COLOURS[tone])];
    const lines = labels.map((label, row) => {
      const shown = shortened(label.trimEnd(), size);
      const style = styles[row];
      return (style ? styleText(style, shown) : shown) + ' '.repeat(size - shown.length);
    });
    return { size, lines };
  });
  if (!first) return [];

  let block = { ...first };
  const blocks = [block];
  for (const { size, lines } of others) {
    if (block.size > first.size && block.size + GAP.length + size > width) {
      block = { ...first };
      blocks.push(block);
    }
    block.size += GAP.length + size;
    block.lines = block.lines.map((line, row) => line + GAP + lines[row]);
  }
  return blocks.flatMap(({ lines }, index) => [...(index > 0 ? [''] : []), ...lines.map((line) => line.trimEnd())]);
}
