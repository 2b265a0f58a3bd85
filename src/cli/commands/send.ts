import type { SendOptions } from '../../features/sessions/api.js';
import { type AddCommand, byFlag } from '../flags.js';
import { writeToInbox } from '../inbox.js';
import { parseInput, readInput } from '../input.js';

export const send: AddCommand = (program, globals) => {
  program
    .command('send')
    .description("Put a message in a session's inbox")
    .argument('<session>')
    .argument('<input>', 'the message, or - for standard input')
    .option('--id <id>', 'a second message with the same id is ignored')
    .option('--mode <mode>', 'if a turn is under way: queue, steer, interrupt or reject (default: queue)')
    .option('--as-json', 'send the value that the input spells, as a workflow may need')
    .addOption(byFlag())
    .action(async (id: string, input: string, { asJson, ...options }: SendOptions & { asJson?: boolean }) => {
      const text = await readInput(input);
      const value = asJson ? parseInput(text) : text;
      await writeToInbox(globals, id, 'The message', (session) => session.send(value, options));
    });
};
