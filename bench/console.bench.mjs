import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { createRuntime } from '../dist/index.js';
import { serve } from '../dist/server/index.js';
import { compare } from './support/report.mjs';

const EVENTS_PER_STEP = 3;

/** A transcript whose every step is a call with a result of 1 KB. */
function transcript(steps) {
  const calls = Array.from({ length: steps }, (_, page) => [
    {
      role: 'assistant',
      tool_calls: [{ id: `c${page}`, type: 'function', function: { name: 'read', arguments: `{"page":${page}}` } }],
    },
    { role: 'tool', tool_call_id: `c${page}`, content: `Page ${page}. `.padEnd(1000, 'text ') },
  ]);
  const last = { role: 'assistant', content: `Read ${steps} pages.` };
  return JSON.stringify({ messages: [{ role: 'user', content: 'Read.' }, ...calls.flat(), last] });
}

/** Has the database copy the row of one real session. A list reads no events, so the copies have none. */
async function copyRows({ core }, count) {
  const { database } = core.store;
  const [row] = await database.all("select * from perdure.sessions where id = 'short'");
  const varied = { uid: 'uid || n', root: 'uid || n', id: "'copy-' || n", created_at: 'created_at - 1000 * n' };
  const columns = Object.keys(row);
  await database.transaction((sql) =>
    sql.script(`with recursive numbers(n) as (select 1 union all select n + 1 from numbers where n < ${count})
      insert into perdure.sessions (${columns})
      select ${columns.map((column) => varied[column] ?? column)} from numbers cross join perdure.sessions where id = 'short';`),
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
    const runtime = await createRuntime({ db });
    await runtime.import(transcript(1), { agent: 'reader', id: 'short' });
    await runtime.import(transcript(steps), { agent: 'reader', id: 'long' });
    const { seq, status } = await runtime.session('long').state();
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
