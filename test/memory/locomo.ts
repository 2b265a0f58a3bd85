import { readFileSync } from 'node:fs';
import type { Tenant } from 'perdure';

// This file does not import vitest, since the benchmark uses it too.

/** Stores each turn as one memory, asks each question, and gives the mean share of its evidence in the first ten. */
export async function evidenceRecall(tenant: Tenant, path: string) {
  const shares: number[] = [];
  for (const line of readFileSync(path, 'utf8').trim().split('\n')) {
    const { conversation, turns, questions } = JSON.parse(line);
    const memory = tenant.memory(conversation);
    await memory.rememberAll(turns.map(({ id, text, time }) => ({ id, text, time: parseTime(time) })));
    for (const { question, evidence } of questions) {
      const found = (await memory.recall(question, { limit: 10 })).map(({ id }) => id);
      shares.push(evidence.filter((id) => found.includes(id)).length / evidence.length);
    }
  }
  return { questions: shares.length, recall: shares.reduce((sum, share) => sum + share) / shares.length };
}

/** From "1:56 pm on 8 May, 2023". */
function parseTime(time: string) {
  return Date.parse(`${time.split(' on ').reverse().join(' ')} UTC`);
}
