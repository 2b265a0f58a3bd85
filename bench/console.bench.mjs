import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { agent, createRuntime, tool } from '../dist/index.js';
import { serve } from '../dist/server/index.js';
import { scriptedModel } from '../dist/testing/index.js';
import { compare } from './support/report.mjs';

const EVENTS_PER_STEP = 4;

const read = tool({
  name: 'read',
  description: 'Read a page.',
  input: { type: 'object' },
  effect: 'read',
  execute: ({ page }) => `Page ${page}. `.padEnd(1000, 'text '),
});

const reader = agent({
  name: 'reader',
  tools: [read],
  limits: { steps: 1_000_000 },
  model: scriptedModel(({ step, input }) =>
    step < Number(input) ? { tool: 'read', args: { page: step } } : `Read ${input} pages.`,
  ),
});

/** Has the database copy the row of one real session. A list reads no events, so the copies have none. */
async function copyRows({ core }, count) {
  const { database } = core.store;
  const [row] = await database.all("select * from perdure.sessions where id = 'short'");
  const varied = { uid: 'uid || n', root: 'uid || n', id: "'copy-' || n", created_at: 'created_at - 1000 * n' };
  const columns = Object.keys(row);
  await database.transaction((sql) =>
    sql.script(`with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < ${count})
      insert into perdure.sessions (${columns})
      select ${columns.map((column) => varied[column] ?? column)} from numbers, perdure.sessions where id = 'short';`),
  );
}

/** From asking for the page, with nothing cached, to the first frame after `text` is on it. */
async function open(browser, url, text) {
  const page = await browser.newPage();
  await page.goto(url, { waitUntil: 'commit' });
  const ms = await page.evaluate(async (wanted) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (!document.querySelector('main')?.textContent.includes(wanted)) {
      if (performance.now() > 60_000) throw new Error(`The page never showed "${wanted}".`);
      await frame();
    }
    await frame();
    return performance.now();
  }, text);
  await page.close();
  return { ms };
}

export default async function openConsole(bench) {
  const [steps, sessions] = [Math.ceil(bench.scaled(10_000) / EVENTS_PER_STEP), bench.scaled(100_000)];
  const executablePath = execFileSync('sh', ['-c', 'command -v chromium || command -v chromium-browser || true'], {
    encoding: 'utf8',
  }).trim();
  if (!executablePath) return console.log('\nconsole is skipped: Chromium is not on the PATH.');
  await bench.stores.lend('sqlite', async (db) => {
    const runtime = await createRuntime({ db, agents: [reader] });
    await (await runtime.start('reader', '1', { id: 'short' })).settled();
    const { seq, status } = await (await runtime.start('reader', String(steps), { id: 'long' })).settled();
    assert.ok(status === 'completed' && seq >= steps * EVENTS_PER_STEP);
    await copyRows(runtime, sessions);
    const server = await serve(runtime, { port: 0, log: { write() {} } });
    const browser = await chromium.launch({ executablePath });
    const views = {
      'a session of one step': ['sessions/short', 'Read 1 pages.'],
      [`the chat of ${seq.toLocaleString('en')} events`]: ['sessions/long', `Read ${steps} pages.`],
      'its timeline': ['sessions/long/timeline', `Read ${steps} pages.`],
      [`a list of ${sessions.toLocaleString('en')} sessions`]: ['sessions', 'copy-1'],
      'a search for its oldest': [`sessions?search=copy-${sessions}`, `copy-${sessions}`],
    };
    try {
      await compare('Open the console in Chromium, on SQLite', Object.keys(views), bench.runs, (name) =>
        open(browser, `${server.url}/#/${views[name][0]}`, views[name][1]),
      );
    } finally {
      await browser.close();
      await server.close();
      await runtime.close();
    }
  });
}
