// Checks that every import in src/ points down the table of floors.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';
import { fileURLToPath } from 'node:url';

/** From the top. A folder imports only from the rows below its own, so not from its neighbours either. */
export const FLOORS = [
  ['cli'],
  ['index.ts', 'server', 'agent-files', 'evals', 'client'],
  ['testing'],
  ['api'],
  ['features'],
  ['runtime'],
  ['team', 'harness'],
  ['agent', 'toolkits'],
  ['workflow'],
  ['definition'],
  ['memory', 'sandbox'],
  ['trace', 'prompts'],
  ['model', 'tool'],
  ['store', 'net'],
  ['kernel'],
  ['handles'],
  ['conversation'],
];

/** These run in browsers. They may import types from any floor, but code only from what is listed. */
const BROWSER_SAFE = {
  client: ['conversation', 'handles', 'eventsource-parser'],
  conversation: [],
  handles: ['conversation'],
};

/** Each shows that the public interface of harnesses is enough, by using nothing else. */
const ADAPTERS = /^harness\/(langgraph|langchain|adk|openai-agents|gemini|acp|outside|python)\//;

// The formatter puts every statement at the start of a line, and every path in single quotes.
const IMPORTS = /^(?:import|export)( type)?\b[^;'=]*?(?:from )?'([^']+)';|\bimport\(\s*'([^']+)'/gm;

const folderOf = (path) => path.split('/')[0].replace(/\.js$/, '.ts');
const floorOf = (folder) => FLOORS.findIndex((row) => row.includes(folder));

function problemWith(file, specifier, typesOnly) {
  const local = specifier.startsWith('.');
  const path = local ? posix.join(posix.dirname(file), specifier) : specifier;
  const [from, to] = [folderOf(file), folderOf(path)];
  if (local && ADAPTERS.test(file) && !ADAPTERS.test(path) && path !== 'harness/adapter.js')
    return 'an adapter uses only harness/adapter.ts';
  if (local && from === to) return undefined;
  if (Object.hasOwn(BROWSER_SAFE, from))
    return typesOnly || BROWSER_SAFE[from].includes(to) ? undefined : `${from}/ runs in browsers, so use "import type"`;
  return local && floorOf(to) <= floorOf(from) ? `${to} is not on a floor below ${from}` : undefined;
}

/** What is wrong with the imports of one file, whose path is given from src/. */
export function problemsIn(file, text) {
  if (floorOf(folderOf(file)) < 0) return [`src/${file}: its folder is on no floor. Add it in scripts/floors.mjs.`];
  return [...text.matchAll(IMPORTS)].flatMap(([, typesOnly, named, dynamic]) => {
    const problem = problemWith(file, named ?? dynamic, typesOnly !== undefined);
    return problem ? `src/${file} imports '${named ?? dynamic}', but ${problem}.` : [];
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const source = new URL('../src/', import.meta.url);
  const problems = readdirSync(source, { recursive: true })
    .map((file) => file.replaceAll('\\', '/'))
    .filter((file) => file.endsWith('.ts'))
    .flatMap((file) => problemsIn(file, readFileSync(new URL(file, source), 'utf8')));
  for (const problem of problems) console.error(problem);
  process.exitCode = problems.length > 0 ? 1 : 0;
}
