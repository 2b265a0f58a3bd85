/** One Chromium for a test file, and a page of its own for each test. The console must be built: `npm run build`. */
import type { Browser, BrowserContextOptions, Page } from 'playwright-core';
import { afterAll, expect, onTestFinished, type TestContext } from 'vitest';
import { needChromium } from '../support/chromium.js';

let launching: Promise<Browser> | undefined;
afterAll(async () => (await launching)?.close());

/** A script error on the page fails the test. */
export async function openPage(context: TestContext, options: BrowserContextOptions = {}) {
  const executablePath = needChromium(context);
  launching ??= import('playwright-core').then(({ chromium }) => chromium.launch({ executablePath }));
  const page = await (await launching).newPage(options);
  const errors: Error[] = [];
  page.on('pageerror', (error) => errors.push(error));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  return page;
}

export const press = (scope: Pick<Page, 'getByRole'>, name: string) =>
  scope.getByRole('button', { name, exact: true }).click();
export const sees = (scope: Pick<Page, 'getByText'>, text: string | RegExp) => scope.getByText(text).first().waitFor();
