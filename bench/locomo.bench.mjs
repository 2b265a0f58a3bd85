import { execSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { createJiti } from 'jiti';
import { createRuntime } from '../dist/index.js';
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
}
