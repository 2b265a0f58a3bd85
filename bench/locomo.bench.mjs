import { execSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { createJiti } from 'jiti';
import { createRuntime } from '../dist/index.js';
import { overlapWithExact } from './support/overlap.mjs';
import { query } from './support/stores.mjs';

const DATA = join(process.env.PERDURE_TEST_DATA ?? join(import.meta.dirname, '../../shared/data'), 'locomo.jsonl');
const MINILM = join(import.meta.dirname, 'minilm');

export default async function locomo({ stores }) {
  if (!existsSync(DATA)) return console.log('\nSkipped: set PERDURE_TEST_DATA to the folder that holds locomo.jsonl.');
  if (!existsSync(join(MINILM, 'node_modules')))
    execSync('npm install --prefix . --ignore-scripts --no-package-lock', { cwd: MINILM, stdio: 'inherit' });
  const { evidenceRecall } = await createJiti(import.meta.url).import('../test/memory/locomo.ts');
  const { miniLm } = await import('./minilm/embed.mjs');
  console.log('\nLoCoMo: mean evidence recall at 10, with one turn in each memory');
  for (const kind of stores.hasPostgres() ? ['sqlite', 'postgres'] : ['sqlite']) {
    for (const embedding of [undefined, miniLm]) {
      await stores.lend(kind, async (db) => {
        // Without pgvector the built-in search is used, and the line below says so.
        if (kind === 'postgres') await query(db, 'create extension vector').catch(() => {});
        const runtime = await createRuntime({ db, embedding });
        const { questions, recall } = await evidenceRecall(runtime, DATA);
        const search = embedding ? `with all-MiniLM-L6-v2 (${await runtime.core.memories.engine()})` : 'by words alone';
        console.log(`  ${recall.toFixed(3)} over ${questions} questions, on ${kind}, ${search}`);
        await runtime.close();
      });
    }
  }
  await stores.lend('sqlite', (db) => shortlisted(db, miniLm));
}

/** LoCoMo's scopes are small enough to be searched exactly, so the shortlist is tried on all of its turns at once. */
async function shortlisted(db, embedding) {
  const conversations = readFileSync(DATA, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  const runtime = await createRuntime({ db, embedding });
  for (const { turns } of conversations) await runtime.memory('all').rememberAll(turns.map(({ text }) => ({ text })));
  const questions = conversations.flatMap(({ questions }) => questions.map(({ question }) => question));
  const turns = conversations.flatMap(({ turns }) => turns).length;
  // A search for 10 has a tenth of the usual shortlist, which makes up for some of the difference in size.
  const share = await overlapWithExact(runtime, 'all', questions, 10, 10);
  console.log(`  With ${turns} turns in one scope, a search for 10 found ${share} of the exact search's nearest 10.`);
  await runtime.close();
}
