import { listed, printable, shortened } from '../text.ts';

/** A name from a file or a cluster, safe to print on a terminal. */
export function quote(name: string): string {
  return `"${shortened(printable(name), 200)}"`;
}

export function quoteAll(names: readonly string[]): string {
  return listed(names.map(quote)) || 'none';
}

/** For a place where a secret may have been pasted by mistake: only a short word is shown. */
export function quoteWord(value: unknown): string {
  const text = typeof value === 'object' ? '' : String(value);
  const isWord = /^[\p{L}$_][\p{L}\d_. -]{0,39}$/u.test(text) && text.replace(/\D/g, '').length <= 3;
  return isWord ? `"${text}"` : '(not shown)';
}
