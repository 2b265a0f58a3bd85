import { PerdureError } from '../../kernel/errors.js';
import { commandLine } from '../command-line.js';
import { exitStatusOf } from '../exit.js';
import { type AddCommand, bindFlag, byFlag, concurrencyKeyFlag, metaFlag, priorityFlag } from '../flags.js';
import { parseInput, readInput } from '../input.js';
import { clientOf } from '../open.js';
import { note, print, printJson } from '../output.js';
import { endingLines, openRequestLines, outputText } from '../terminal/summary.js';
import { oneLine, paintFor, printable } from '../text.js';

interface Flags {
  session?: string;
  budget?: string;
  user?: string;
  bind?: Record<string, string>;
  meta?: Record<string, string>;
  concurrencyKey?: string;
  priority?: number;
  asJson?: boolean;
  wait?: boolean;
  by?: string;
}

export const start: AddCommand = (program, globals) => {
  program
    .command('start')
    .description('Start a session on the server at --url, and print its id')
    .argument('<agent>', "the name of one of the server's agents")
    .argument('<input>', 'the message, or - for standard input')
    .option('--session <id>', 'start it under this id; safe to repeat')
    .option('--budget <name>', 'the budget to draw on')
    .option('--user <name>', 'whom the session serves, and whose long-term memory it uses')
    .addOption(bindFlag())
    .addOption(metaFlag())
    .addOption(concurrencyKeyFlag())
    .addOption(priorityFlag())
    .option('--as-json', 'send the value that the input spells, as a workflow may need')
    .option('--wait', 'wait until it settles, and print its output instead')
    .addOption(byFlag())
    .action(
      async (
        agent: string,
        input: string,
        { session: id, budget, user, bind, meta: metadata, concurrencyKey, priority, asJson, wait, by }: Flags,
      ) => {
        const client = await clientOf(globals);
        if (!client)
          throw new PerdureError('invalid_input', 'This needs --url. Without a server: perdure run FILE INPUT');
        const text = await readInput(input);
        const session = await client.start(agent, asJson ? parseInput(text) : text, {
          id,
          budget,
          user,
          bind,
          metadata,
          concurrencyKey,
          priority,
          by,
        });
        if (wait && !globals.json) note(`To watch: ${commandLine(globals, 'log', [session.id])} --follow`);
        const state = await (wait ? session.settled() : session.state());
        if (wait) process.exitCode = exitStatusOf(state.status);
        if (globals.json) return printJson(state);
        if (!wait) return print(oneLine(state.id));
        if (state.output !== null) print(printable(outputText(state.output)));
        const paint = paintFor(process.stderr);
        for (const line of [...endingLines(state, paint), ...openRequestLines(globals, state, paint)]) note(line);
      },
    );
};
