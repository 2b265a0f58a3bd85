import type { AddCommand } from '../flags.js';
import { withSessions } from '../open.js';
import { print, printJson } from '../output.js';
import { openRequestLines, outputText, statusText, usageText } from '../terminal/summary.js';
import { oneLine, paintFor, printable, table } from '../text.js';

export const show: AddCommand = (program, globals) => {
  program
    .command('show')
    .description("Show a session's state, its output and its open requests")
    .argument('<session>')
    .action(async (id: string) => {
      const state = await withSessions(globals, (sessions) => sessions.session(id).state());
      if (globals.json) return printJson(state);
      const paint = paintFor(process.stdout);
      const facts = {
        Session: oneLine(state.id),
        Agent: oneLine(state.agent),
        Status: statusText(state, paint),
        Error: state.error && oneLine(`${state.error.message} (${state.error.code})`),
        Held: state.held && `${oneLine(state.held.message)} (since ${new Date(state.held.since).toISOString()})`,
        Usage: usageText(state.usage),
        Events: String(state.seq),
        Started: new Date(state.createdAt).toISOString(),
        Updated: new Date(state.updatedAt).toISOString(),
        Wakes: state.wakeAt !== null && new Date(state.wakeAt).toISOString(),
      };
      print(table(Object.entries(facts).flatMap(([name, value]) => (value ? [[paint.dim(name), value]] : []))));
      if (state.output !== null) print(`\n${printable(outputText(state.output))}`);
      for (const line of openRequestLines(globals, state, paint)) print(line);
    });
};
