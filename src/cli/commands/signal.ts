import { type AddCommand, jsonOrText } from '../flags.js';
import { writeToInbox } from '../inbox.js';
import { readInput } from '../input.js';

export const signal: AddCommand = (program, globals) => {
  program
    .command('signal')
    .description("Deliver an outside event to a workflow's ctx.receive")
    .argument('<session>')
    .argument('<topic>')
    .argument('[value]', 'JSON or text, or - for standard input')
    .option('--id <id>', 'a second signal with the same id is ignored')
    .action(async (id: string, topic: string, text: string | undefined, options: { id?: string }) => {
      const value = text === undefined ? undefined : jsonOrText(await readInput(text));
      await writeToInbox(globals, id, 'The signal', (session) => session.signal(topic, value, options));
    });
};
