import { type AddCommand, byFlag } from '../flags.js';
import { writeToInbox } from '../inbox.js';

export const cancel: AddCommand = (program, globals) => {
  program
    .command('cancel')
    .description("End a session's turn, with its requests, timers and children")
    .argument('<session>')
    .addOption(byFlag())
    .action((id: string, flags: { by?: string }) =>
      writeToInbox(globals, id, 'The cancellation', (session) => session.cancel(flags)),
    );
};
