import type { StartOrSendOptions } from '../../features/sessions/api.js';
import { PerdureError } from '../../kernel/errors.js';
import { type AddCommand, bindFlag, byFlag, concurrencyKeyFlag, metaFlag, priorityFlag } from '../flags.js';
import { writeToInbox } from '../inbox.js';
import { parseInput, readInput } from '../input.js';

interface Flags extends Omit<StartOrSendOptions, 'metadata'> {
  agent?: string;
  meta?: Record<string, string>;
  asJson?: boolean;
}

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
    .option('--agent <name>', 'if there is no such session, start one of this agent, with the flags below')
    .option('--budget <name>', 'the budget to draw on')
    .option('--user <name>', "whom the session serves; another user's session is refused")
    .addOption(bindFlag())
    .addOption(metaFlag())
    .addOption(concurrencyKeyFlag())
    .addOption(priorityFlag())
    .action(async (sessionId: string, input: string, { agent, asJson, id, mode, by, ...start }: Flags) => {
      if (agent === undefined) refuseStartFlags(start);
      const text = await readInput(input);
      const value = asJson ? parseInput(text) : text;
      const { meta: metadata, ...rest } = start;
      await writeToInbox(globals, sessionId, 'The message', (session, tenant) =>
        agent === undefined
          ? session.send(value, { id, mode, by })
          : tenant.send(agent, sessionId, value, { id, mode, by, metadata, ...rest }),
      );
    });
};

function refuseStartFlags(given: object): void {
  const flag = Object.keys(given)[0]?.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
  if (flag) throw new PerdureError('invalid_input', `--${flag} is for starting a session, so it needs --agent.`);
}
