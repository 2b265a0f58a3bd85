import type { Command } from 'commander';
import type { Board, HandOn, NewTask, Task } from '../../team/board/api.js';
import { type AddCommand, byFlag, type Globals, jsonOrText, repeated, wholeNumber } from '../flags.js';
import { readInput } from '../input.js';
import { type AnyTenant, withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { openRequestLines, outputText } from '../terminal/summary.js';
import { oneLine, paintFor, printable, table } from '../text.js';

export const board: AddCommand = (program, globals) => {
  const group = program.command('board').description('Show task boards, and add, cancel and hand on their tasks');
  addReading(group, globals);
  addChanging(group, globals);
};

function addReading(group: Command, globals: Globals): void {
  group
    .command('ls')
    .alias('list')
    .description('List the boards')
    .action(() => withTenant(globals, (store) => listBoards(globals, store)));
  group
    .command('show', { isDefault: true })
    .description("Show a board's unfinished tasks, or one task in full")
    .argument('[board]')
    .argument('[task]')
    .action((name: string | undefined, id: string | undefined) =>
      withTenant(globals, async (store) => {
        if (name === undefined) return listBoards(globals, store);
        if (id !== undefined) return showTask(globals, await store.board(name).task(id));
        const state = await store.board(name).state();
        if (globals.json) return printJson(state);
        if (state.tasks.length > 0) print(taskTable(state.tasks));
        print(countsText(state.counts));
        const session = await store.session(state.sessionId).state();
        for (const line of openRequestLines(globals, session, paintFor(process.stderr))) note(line);
      }),
    );
  group
    .command('finished')
    .description('List finished tasks, newest first')
    .argument('<board>')
    .option('--limit <n>', 'the most to list (default: 50)', wholeNumber)
    .option('--cursor <cursor>', 'go on from an earlier page')
    .action((name: string, options: { limit?: number; cursor?: string }) =>
      withTenant(globals, async (store) => {
        const { items, next } = await store.board(name).finished(options);
        if (globals.json) return printJson({ tasks: items, next });
        if (items.length === 0) return note('No task has finished.');
        print(taskTable(items));
        if (next) note(`There are more: add --cursor ${next}`);
      }),
    );
}

function addChanging(group: Command, globals: Globals): void {
  const change = (name: string, act: (board: Board) => Promise<Task | undefined>): Promise<void> =>
    withTenant(globals, async (store) => {
      const task = await act(store.board(name));
      if (globals.json) printJson(task);
      else if (task) print(taskTable([task]));
    });
  group
    .command('add')
    .description('Add a task')
    .argument('<board>')
    .argument('<title>', 'what to do, or - for standard input')
    .option('--role <role>', "who is to do it (default: the board's first)")
    .option('--id <id>', 'the same task under the same id is added once')
    .option('--input <value>', 'data for it, as JSON or text', jsonOrText)
    .option('--priority <n>', 'higher goes first (default: 0)', jsonOrText)
    .option('--depends-on <task>', 'a task whose result it needs; may be repeated', repeated)
    .addOption(byFlag())
    .action((name: string, title: string, { by, ...task }: Omit<NewTask, 'title'> & { by?: string }) =>
      change(name, async (board) => (await board.add([{ ...task, title: await readInput(title) }], { by }))[0]),
    );
  group
    .command('cancel')
    .description('Cancel a task, and those that depend on it')
    .argument('<board>')
    .argument('<task>')
    .addOption(byFlag())
    .action((name: string, id: string, options: { by?: string }) => change(name, (board) => board.cancel(id, options)));
  group
    .command('hand-on')
    .description('Give a task that no one is working on to another role')
    .argument('<board>')
    .argument('<task>')
    .requiredOption('--role <role>', 'who is to take over')
    .requiredOption('--note <text>', 'what they should know')
    .addOption(byFlag())
    .action((name: string, id: string, options: HandOn & { by?: string }) =>
      change(name, (board) => board.handOn(id, options)),
    );
}

async function listBoards(globals: Globals, store: AnyTenant): Promise<void> {
  const states = await Promise.all((await store.boards()).map((name) => store.board(name).state()));
  if (globals.json) printJson(states);
  else if (states.length === 0) note('There are no boards. One starts when a worker that has it does.');
  else print(table(states.map(({ name, counts }) => [oneLine(name), countsText(counts)])));
}

function countsText(counts: Record<string, number>): string {
  const parts = Object.entries(counts).flatMap(([status, count]) => (count > 0 ? `${count} ${status}` : []));
  return parts.join(', ') || 'no tasks';
}

function taskTable(tasks: readonly Task[]): string {
  const head = ['TASK', 'STATUS', 'ROLE', 'ATTEMPTS', 'ASSIGNEE', 'TITLE'].map(paintFor(process.stdout).dim);
  const row = ({ id, status, role, attempts, assignee, title }: Task): string[] => [
    ...[id, status, role, attempts, assignee ?? '-'].map((cell) => oneLine(cell)),
    oneLine(title, 60),
  ];
  return table([head, ...tasks.map(row)]);
}

function showTask(globals: Globals, task: Task): void {
  if (globals.json) {
    printJson(task);
    return;
  }
  const sections = {
    Title: task.title,
    Input: outputText(task.input),
    'Depends on': task.dependsOn.join(', '),
    Notes: task.notes.join('\n'),
    Error: task.error,
    Result: outputText(task.result),
  };
  print(taskTable([task]));
  for (const [label, text] of Object.entries(sections)) if (text) print(`\n${label}:\n${printable(text)}`);
}
