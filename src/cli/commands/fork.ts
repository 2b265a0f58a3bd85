import { InvalidArgumentError } from 'commander';
import type { ForkOptions } from '../../features/sessions/api.js';
import { commandLine } from '../command-line.js';
import { type AddCommand, byFlag, nameList, wholeNumber } from '../flags.js';
import { parseInput, readInput } from '../input.js';
import { withTenant } from '../open.js';
import { note, print, printJson } from '../output.js';
import { oneLine, table } from '../text.js';

type ForkFlags = Omit<ForkOptions, 'id' | 'input'> & { as?: string; input?: string; asJson?: boolean };

export const fork: AddCommand = (program, globals) => {
  program
    .command('fork')
    .description("Make a new session from another's history. Nothing is copied, and the other is not changed")
    .argument('<session>')
    .option('--at <point>', 'the last event to keep: a number or a checkpoint (default: the latest)', point)
    .option('--as <id>', "the fork's id")
    .option('--input <text>', 'close what was unfinished and start a turn with this, or - for standard input')
    .option('--as-json', 'send the value that the input spells, as a workflow may need')
    .option('--effects <mode>', 'for calls that change the world: ask, recorded or live (default: ask)')
    .option('--model <model>', 'use this model, as provider/model')
    .option('--instructions <text>', 'use these instructions')
    .option('--prompt-version <n>', "use this version of the agent's prompt", wholeNumber)
    .option('--tools <names>', 'keep only these tools, with commas between', nameList)
    .addOption(byFlag())
    .action(async (id: string, { as, input: given, asJson, ...options }: ForkFlags) => {
      const text = given === undefined ? undefined : await readInput(given);
      const input = asJson && text !== undefined ? parseInput(text) : text;
      const state = await withTenant(globals, async (sessions) =>
        (await sessions.session(id).fork({ ...options, id: as, input })).state(),
      );
      if (globals.json) return printJson(state);
      print(oneLine(state.id));
      if (globals.url) return note(`Forked from ${oneLine(id)}.`);
      const next =
        state.status === 'running'
          ? `A worker will carry it on. If none is running: ${commandLine(globals, 'resume', ['FILE', state.id])}`
          : `Carry it on with: ${commandLine(globals, 'run', ['FILE', 'INPUT'], ['--session', state.id])}`;
      note(`Forked from ${oneLine(id)}. ${next}`);
    });
};

export const checkpoint: AddCommand = (program, globals) => {
  program
    .command('checkpoint')
    .description("Name a point in a session to fork from later, or list the session's checkpoints")
    .argument('<session>')
    .argument('[name]')
    .option('--at <seq>', 'the sequence number (default: the latest)', wholeNumber)
    .action(async (id: string, name: string | undefined, flags: { at?: number }, command) => {
      if (name === undefined && flags.at !== undefined) command.error('error: --at needs a name for the checkpoint');
      const found = await withTenant(globals, async (sessions) =>
        name === undefined ? sessions.session(id).checkpoints() : sessions.session(id).checkpoint(name, flags),
      );
      if (globals.json) return printJson(found);
      const rows = [found].flat().map((each) => [oneLine(each.name), `event ${each.seq}`]);
      if (rows.length > 0) print(table(rows));
      else note('The session has no checkpoints.');
    });
};

function point(text: string): number | string {
  if (text.trim() === '') throw new InvalidArgumentError('It is empty.');
  return /^\d+$/.test(text) ? wholeNumber(text) : text;
}
