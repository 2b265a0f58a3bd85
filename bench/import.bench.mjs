import { contenders } from './support/contest.mjs';
import { inNewProcess } from './support/process.mjs';
import { compare } from './support/report.mjs';

const MODULES = {
  perdure: '../dist/index.js',
  ai: 'ai',
  langgraph: '@langchain/langgraph',
  dbos: '@dbos-inc/dbos-sdk',
};

export default function importTime(bench) {
  return compare('Import the package', contenders(bench, Object.keys(MODULES)), 2 * bench.runs + 1, (subject) =>
    inNewProcess(import.meta.url, 'timeImport', { subject }),
  );
}

export async function timeImport({ subject }) {
  const start = performance.now();
  await import(MODULES[subject]);
  return { ms: performance.now() - start };
}
