import { expect, test, vi } from 'vitest';
import { Abort } from '../../src/kernel/abort.js';
import { lazyFields } from '../../src/kernel/lazy.js';

test('a lazy field is not read until it is used, survives a spread, and can be replaced', () => {
  const read = vi.fn((source: number) => source * 2);
  const withDouble = lazyFields({ double: read });
  const [first, second] = [withDouble({ own: 1 }, 21), withDouble({}, 5)];
  expect(read).not.toHaveBeenCalled();
  expect({ ...first }).toEqual({ own: 1, double: 42 });
  first.double = 0;
  expect([first.double, second.double]).toEqual([0, 10]);
});

test('a signal that is first read after the abort is aborted, with its reason', () => {
  const [abort, reason] = [new Abort(), new Error('Stop.')];
  abort.abort(reason);
  expect([abort.signal.aborted, abort.signal.reason]).toEqual([true, reason]);
});
