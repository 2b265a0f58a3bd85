import { expect, test } from 'vitest';
import { retryAfterMs, waitingOut } from '../../src/net/retry-after.js';

/** Each reply is the wait that it asks for. */
async function requestsMade(waits: (number | undefined)[]) {
  let made = 0;
  const last = await waitingOut(
    async () => waits[made++],
    (ms) => ms,
  );
  return { made, last };
}

test('Retry-After is read as seconds, and a date that has passed as no wait', () => {
  const headers = ['0', ' 2 ', '0.25', 'Sun, 06 Nov 1994 08:49:37 GMT', 'Sunday, 06-Nov-94 08:49:37 GMT'];
  expect(headers.map(retryAfterMs)).toEqual([0, 2000, 250, 0, 0]);
});

test.for(['Fri, 01 Jan 2100 00:00:00 GMT', 'Fri Jan  1 00:00:00 2100'])('%s is read as the time until then', (date) => {
  const before = Date.now();
  const readAt = Date.UTC(2100, 0, 1) - Number(retryAfterMs(date));
  expect(readAt).toBeGreaterThanOrEqual(before);
  expect(readAt).toBeLessThanOrEqual(Date.now());
});

test.for([undefined, null, '', '-1', '1e3', '1, 2', 'soon', 'in 5', 'Monday'])('%j names no wait', (header) => {
  expect(retryAfterMs(header)).toBeUndefined();
});

test('a request is made again until its reply asks for no wait, but at most three times', async () => {
  expect(await requestsMade([0, 1, undefined, 0])).toEqual({ made: 3, last: undefined });
  expect(await requestsMade([0, 0, 0, 1, undefined])).toEqual({ made: 4, last: 1 });
});

test('a wait that would pass 30 s in all is not begun', async () => {
  expect(await requestsMade([30_001])).toEqual({ made: 1, last: 30_001 });
  expect(await requestsMade([2, 29_999])).toEqual({ made: 2, last: 29_999 });
});

test('a wait ends with its signal, and no request follows', async () => {
  const stop = new AbortController();
  let made = 0;
  const request = async () => {
    setImmediate(() => stop.abort());
    return made++;
  };
  await expect(waitingOut(request, () => 30_000, stop.signal)).rejects.toMatchObject({ name: 'AbortError' });
  expect(made).toBe(1);
});
