import { type AddCommand, byFlag } from '../flags.js';
import { withSessions } from '../open.js';
import { print, printJson } from '../output.js';
import { oneLine } from '../text.js';

export const cancel: AddCommand = (program, globals) => {
  program
    .command('cancel')
    .description("End a session's turn, with its requests, timers and children")
    .argument('<session>')
    .addOption(byFlag())
    .action((id: string, flags: { by?: string }) =>
      withSessions(globals, async (sessions) => {
        const session = sessions.session(id);
        await session.cancel(flags);
        if (globals.json) printJson(await session.state());
        else print(`Asked ${oneLine(id)} to cancel. It does so as soon as a worker has it.`);
      }),
    );
};
