import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { addQuantities, formatQuantity, parseQuantity, sameQuantity, ZERO } from '../../lib/kube/quantity.ts';
// The answers come from Kubernetes' own quantity library.
import vectors from '../fixtures/quantity-sums.json' with { type: 'json' };

const sum = (inputs) => formatQuantity(inputs.map(parseQuantity).reduce(addQuantities, ZERO));

describe('quantities', () => {
  test("sum and print as Kubernetes' do", () => {
    const valid = vectors.filter(({ error }) => !error);
    expect(valid.length).toBeGreaterThan(250);
    expect(valid.map(({ inputs }) => ({ inputs, sum: sum(inputs) }))).toEqual(valid);
  });

  test.each(vectors.filter(({ error }) => error))('$inputs is refused', ({ inputs }) => {
    expect(() => sum(inputs)).toThrow(/is not a Kubernetes quantity/);
  });

  test('a huge exponent is refused, not computed', () => {
    expect(() => parseQuantity('1e999999999')).toThrow(/is not a Kubernetes quantity/);
  });

  test('compare by value', () => {
    expect(sameQuantity('1Gi', '1073741824')).toBe(true);
    expect(sameQuantity(4, '4000m')).toBe(true);
    expect(sameQuantity('1Gi', '1G')).toBe(false);
    expect(sameQuantity(undefined, '0')).toBe(false);
  });

  test('what is printed reads back as the same value', async () => {
    const suffix = fc.constantFrom('n', 'm', '', 'k', 'G', 'Ki', 'Gi', 'e3', 'E-2');
    const term = fc.tuple(fc.integer({ min: -1e6, max: 1e6 }), suffix).map((parts) => parts.join(''));
    await fc.assert(
      fc.property(fc.array(term, { maxLength: 8 }), (terms) => {
        const exact = terms.reduce((total, each) => total + parseQuantity(each).nanos, 0n);
        expect(parseQuantity(sum(terms)).nanos).toBe(exact);
      }),
      { seed: 1, numRuns: 500 },
    );
  });
});
