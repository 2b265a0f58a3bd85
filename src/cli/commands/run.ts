import { PerdureError } from '../../kernel/errors.js';
import { loadAgentFile } from '../agent-file.js';
import { Conversation, type ConversationFlags } from '../conversation.js';
import { type AddCommand, bindFlag, byFlag, concurrencyKeyFlag, metaFlag, priorityFlag, repeated } from '../flags.js';
import { readAttachments, readInput } from '../input.js';
import { isInteractive, withRunner } from '../runner.js';
import { chat } from '../terminal/chat.js';

interface Flags extends ConversationFlags {
  file?: string[];
  image?: string[];
}

export const run: AddCommand = (program, globals) => {
  program
    .command('run')
    .description('Start or continue a session, and run it until it settles')
    .argument('<file>', 'the agent file')
    .argument('[input]', 'the message, or - for standard input; leave it out to chat')
    .option('--session <id>', 'continue this session, or start it under this id')
    .option('--agent <name>', "which of the file's agents to run (default: the first)")
    .option('--budget <name>', 'the budget to draw on')
    .option('--user <name>', 'whose long-term memory the session uses (default: as --by)')
    .addOption(bindFlag())
    .addOption(metaFlag())
    .addOption(concurrencyKeyFlag())
    .addOption(priorityFlag())
    .option('--file <path>', 'attach a text file, PDF, image or recording; may be repeated', repeated)
    .option('--image <path>', 'attach an image file or URL; may be repeated', repeated)
    .addOption(byFlag())
    .action(async (path: string, input: string | undefined, flags: Flags) => {
      const chatting = input === undefined && Boolean(process.stdin.isTTY);
      if (chatting && !isInteractive(globals))
        throw new PerdureError(
          'invalid_input',
          'A chat cannot be piped or use --json. Give the message as an argument.',
        );
      const file = await loadAgentFile(path);
      const attachments = readAttachments(flags);
      const text = chatting ? undefined : await readInput(input ?? '-');
      await withRunner(globals, { path, file, by: flags.by, create: true }, async (runner) => {
        const conversation = await Conversation.open(runner, file.agents[0], flags);
        if (text === undefined) await chat(globals, path, runner, conversation, attachments);
        else runner.conclude(await conversation.say(text, attachments));
      });
    });
};
