// Runs before each test file that shares its process. It fails a file that changes the process in a way that
// isolation.ts cannot see in the text, such as through the source.
import { afterAll, expect } from 'vitest';

function state(): Record<string, unknown> {
  return { ...process.env, 'process.cwd()': process.cwd(), 'Date.now': Date.now, fetch, setTimeout };
}
const before = state();

afterAll(() => {
  const after = state();
  // Only the names are shown, since a variable may hold a secret.
  const changed = Object.keys({ ...before, ...after }).filter((name) => before[name] !== after[name]);
  expect(changed, 'The next test file would inherit these. Change them with vi.stubEnv or vi.spyOn').toEqual([]);
});
