import type { Command } from 'commander';
import { PerdureError } from '../../kernel/errors.js';
import type { NewMemory } from '../../memory/api.js';
import { type AddCommand, decimal, type Globals, wholeNumber } from '../flags.js';
import { readInput } from '../input.js';
import { type AnyTenant, withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { count, oneLine, table } from '../text.js';

const SCOPE = "any name; an agent keeps a user's memories in user:NAME";

type ScopeCount = { name: string; memories: number };

export const memory: AddCommand = (program, globals) => {
  const command = program.command('memory').description('Search, add to and erase long-term memory');
  addReading(command, globals);
  addWriting(command, globals);
};

function addReading(command: Command, globals: Globals): void {
  command
    .command('scopes')
    .description('List the scopes that hold memories')
    .action(async () => {
      const scopes = await withTenant(globals, allScopes);
      if (globals.json) return printJson(scopes);
      show(
        ['SCOPE', 'MEMORIES'],
        scopes.map(({ name, memories }) => [name, memories]),
      );
    });
  command
    .command('ls')
    .alias('list')
    .description("List a scope's memories, the last to arrive first")
    .argument('<scope>', SCOPE)
    .option('--limit <n>', 'the most to list (default: 50)', wholeNumber)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action(async (scope: string, flags: { limit?: number; cursor?: string }) => {
      const { items, next } = await withTenant(globals, (tenant) => tenant.memory(scope).list(flags));
      if (globals.json) return printJson({ memories: items, next });
      show(
        ['ID', 'TIME', 'TEXT'],
        items.map(({ id, time, text }) => [id, new Date(time).toISOString(), text]),
      );
      if (next) note(`There are more: add --cursor ${next}`);
    });
  command
    .command('recall')
    .description('Search a scope')
    .argument('<scope>', SCOPE)
    .argument('<query>', 'plain text')
    .option('--limit <n>', 'the most to list (default: 10)', wholeNumber)
    .action(async (scope: string, query: string, flags: { limit?: number }) => {
      const memories = await withTenant(globals, (tenant) => tenant.memory(scope).recall(query, flags));
      if (globals.json) return printJson(memories);
      show(
        ['ID', 'SCORE', 'TEXT'],
        memories.map(({ id, score, text }) => [id, score.toFixed(2), text]),
      );
    });
}

function addWriting(command: Command, globals: Globals): void {
  command
    .command('remember')
    .description('Store a memory, and print its id')
    .argument('<scope>', SCOPE)
    .argument('<text>', 'the memory, or - for standard input')
    .option('--id <id>', 'replace the memory that has this id')
    .option('--topic <topic>', 'replace the older memory on this topic')
    .option('--importance <n>', 'from 0 to 1 (default: 0.5)', decimal)
    .option('--expires-at <date>', 'erase it then, such as 2030-01-31')
    .option('--half-life-days <n>', 'halve its score this often', decimal)
    .action(async (scope: string, input: string, flags: Omit<NewMemory, 'text'>) => {
      const text = await readInput(input);
      const { id } = await withTenant(globals, (tenant) => tenant.memory(scope).remember({ ...flags, text }), {
        create: true,
      });
      if (globals.json) printJson({ id });
      else print(oneLine(id));
    });
  command
    .command('forget')
    .description('Erase one memory, or a whole scope')
    .argument('<scope>', SCOPE)
    .argument('[id]')
    .option('--all', 'erase every memory in the scope')
    .action(async (scope: string, id: string | undefined, { all = false }: { all?: boolean }) => {
      if (all === (id !== undefined)) throw new PerdureError('invalid_input', "Give either a memory's id or --all.");
      const erased = await withTenant(globals, async (tenant) =>
        id === undefined ? tenant.memory(scope).forgetAll() : Number(await tenant.memory(scope).forget(id)),
      );
      if (erased === 0 && !all)
        throw new PerdureError('not_found', `"${scope}" has no memory "${id}". See: perdure memory ls SCOPE`);
      if (globals.json) printJson({ erased });
      else print(`Erased ${erased} from ${oneLine(scope)}.`);
    });
  command
    .command('refresh')
    .description('In every scope, erase what has expired and embed what PERDURE_EMBEDDING has not seen')
    .action(async () => {
      const totals = { scopes: 0, expired: 0, embedded: 0 };
      await withTenant(globals, async (tenant) => {
        for (const { name } of await allScopes(tenant)) {
          const { expired, embedded } = await tenant.memory(name).refresh();
          totals.scopes += 1;
          totals.expired += expired;
          totals.embedded += embedded;
        }
      });
      if (globals.json) printJson(totals);
      else print(`Erased ${totals.expired} and embedded ${totals.embedded}, in ${count(totals.scopes, 'scope')}.`);
    });
}

async function allScopes(tenant: AnyTenant): Promise<ScopeCount[]> {
  const all: ScopeCount[] = [];
  for (;;) {
    const page = await tenant.memoryScopes({ after: all.at(-1)?.name });
    if (page.length === 0) return all;
    all.push(...page);
  }
}

function show(head: string[], rows: readonly (string | number)[][]): void {
  if (rows.length === 0) note('No memories were found.');
  else print(table([head, ...rows.map((row) => row.map((cell) => oneLine(cell, 200)))]));
}
