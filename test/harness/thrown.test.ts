import { expect, test } from 'vitest';
import { describeThrown, reviveThrown } from '../../src/harness/thrown.js';

class ApiError extends Error {}
class RateLimitError extends ApiError {
  status = 429;
  code = 'rate_limit_exceeded';
  apiKey = 'short-key';
  response = { status: 429, body: 'a customer' };
  [Symbol.for('library.error')] = true;
}
const stored = (error) => JSON.parse(JSON.stringify(describeThrown(error)));

test('an error comes back from the log with its class, status, code, brand and cause, and no other text', () => {
  const thrown = stored(new RateLimitError('Slow down, customer.', { cause: new TypeError('fetch failed') }));
  expect(JSON.stringify(thrown)).not.toMatch(/short-key|customer/);
  const error = reviveThrown(thrown, 'Slow down.', []);
  expect(error).toBeInstanceOf(RateLimitError);
  expect(error).toMatchObject({
    message: 'Slow down.',
    status: 429,
    code: 'rate_limit_exceeded',
    response: { status: 429 },
  });
  expect(error[Symbol.for('library.error')]).toBe(true);
  expect(error.cause).toBeInstanceOf(TypeError);
});

test('a class that this process has not seen is found in the list, or else gives way to the nearest one', () => {
  class Unseen extends Error {}
  class Narrower extends Unseen {}
  const thrown = { classes: ['Narrower', 'Unseen', 'Error'], name: 'Error', fields: {} };
  expect(reviveThrown(thrown, '', [Narrower]).constructor).toBe(Narrower);
  expect(reviveThrown(thrown, '', [Unseen]).constructor).toBe(Unseen);
  expect(reviveThrown(thrown, '', []).constructor).toBe(Error);
});

test('an abort keeps its name, and can be read', () => {
  const error = reviveThrown(stored(new DOMException('Late.', 'TimeoutError')), 'Late.', []);
  expect([error.name, error.message, error.code]).toEqual(['TimeoutError', 'Late.', undefined]);
});
