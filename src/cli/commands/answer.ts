import { type Command, Option } from 'commander';
import { PerdureError } from '../../kernel/errors.js';
import type { Answer, Decision } from '../../kernel/events.js';
import { type AddCommand, byFlag, type Globals, jsonOrText, jsonValue } from '../flags.js';
import { writeToInbox } from '../inbox.js';

const DECISIONS: readonly Decision[] = ['approve', 'deny', 'done', 'failed', 'retry', 'reply'];

export const approve: AddCommand = (program, globals) => {
  answering(program.command('approve'), globals, ['approve'])
    .description('Approve a tool call, or code that changed under a session')
    .option('--args <json>', 'run it with these arguments instead', jsonValue);
};

export const deny: AddCommand = (program, globals) => {
  answering(program.command('deny'), globals, ['deny']).description(
    'Deny a tool call, further spending, or code that changed',
  );
};

export const answer: AddCommand = (program, globals) => {
  answering(program.command('answer'), globals, DECISIONS)
    .description('Answer a request of any kind')
    .option('--value <value>', 'the reply to a question, as text or JSON')
    .option('--result <value>', 'with done: what the call returned, as text or JSON')
    .option('--args <json>', 'with approve: run it with these arguments instead', jsonValue);
};

function answering(command: Command, globals: Globals, decisions: readonly Decision[]): Command {
  const [implied] = decisions.length === 1 ? decisions : [];
  return command
    .argument('<session>')
    .argument('<request>')
    .addOption(
      new Option('--decision <decision>', 'one that fits the kind of request')
        .choices(decisions)
        .hideHelp(Boolean(implied)),
    )
    .option('--reason <text>', 'why, for the model and the log')
    .addOption(byFlag())
    .action((id: string, requestId: string, flags: Partial<Answer>) => {
      const decision = flags.decision ?? implied ?? (flags.value === undefined ? undefined : 'reply');
      if (!decision)
        throw new PerdureError('invalid_input', `Give --value for a question, or --decision: ${DECISIONS.join(', ')}.`);
      // Commander turns a parsed null into empty text, so these are parsed here.
      const [value, result] = [flags.value, flags.result].map((text) =>
        typeof text === 'string' ? jsonOrText(text) : undefined,
      );
      return writeToInbox(globals, id, `The answer "${decision}" to ${requestId}`, (session) =>
        session.answer(requestId, { ...flags, decision, value, result }),
      );
    });
}
