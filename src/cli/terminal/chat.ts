import type { InputPart } from '../../agent/input.js';
import { isPerdureError } from '../../kernel/errors.js';
import { commandLine } from '../command-line.js';
import type { Conversation } from '../conversation.js';
import { exitStatusOf } from '../exit.js';
import type { Globals } from '../flags.js';
import { warn } from '../output.js';
import type { Runner } from '../runner.js';
import { oneLine } from '../text.js';
import { prompt } from './prompt.js';

/** Takes turns with the person until they leave. The attachments go with the first message. */
export async function chat(
  globals: Globals,
  path: string,
  runner: Runner,
  conversation: Conversation,
  attachments: InputPart[],
): Promise<void> {
  const { screen } = runner;
  const { paint } = screen;
  const history: string[] = [];
  screen.line(`${paint.bold(oneLine(conversation.definition.name))} ${paint.dim('· Type a message. Ctrl-D leaves.')}`);
  try {
    const { state } = conversation;
    if (state?.status === 'running' || state?.status === 'waiting') {
      conversation.state = await runner.attend(runner.tenant.session(state.id), state);
      runner.conclude(conversation.state);
    }
    // A request that was put off would hold up every further message.
    while (!conversation.state?.requests.length) {
      screen.line();
      const text = await prompt(`${paint.cyan('›')} `, runner.interrupt, { history });
      if (text === undefined || text === '/exit') break;
      if (text === '') continue;
      try {
        runner.conclude(await conversation.say(text, attachments));
        attachments.length = 0;
      } catch (error) {
        if (!isPerdureError(error, 'invalid_input')) throw error;
        warn(error.message);
      }
    }
  } finally {
    if (conversation.state) {
      const command = commandLine(globals, 'run', [path], ['--session', conversation.state.id]);
      screen.line(`${paint.dim('To come back to this chat:')} ${paint.cyan(command)}`);
      process.exitCode = exitStatusOf(conversation.state.status);
    }
  }
}
