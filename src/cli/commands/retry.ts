import { isPerdureError, PerdureError } from '../../kernel/errors.js';
import { commandLine } from '../command-line.js';
import { EXIT } from '../exit.js';
import { type AddCommand, byFlag, type Globals } from '../flags.js';
import { writeToInbox } from '../inbox.js';
import { listSessions } from '../listing.js';
import { type AnyTenant, withTenant } from '../open.js';
import { note, print, printJson, warn } from '../output.js';
import { count } from '../text.js';
import { sinceFlag } from '../time-flags.js';

interface Flags {
  agent?: string;
  since?: number;
  by?: string;
}

const AT_ONCE = 32;
const OLD_NAMES = ' If the agent was renamed, its older sessions are listed under its old name.';

export const retry: AddCommand = (program, globals) => {
  program
    .command('retry')
    .description('Carry a failed turn on from where it failed: that of one session, or of all that failed')
    .argument('[session]')
    .option('--agent <name>', "only this agent's")
    .addOption(sinceFlag('only those that failed since: '))
    .addOption(byFlag())
    .action((id: string | undefined, flags: Flags) => {
      if (id === undefined) return withTenant(globals, (sessions) => retryAll(globals, sessions, flags));
      if (flags.agent !== undefined || flags.since !== undefined)
        throw new PerdureError(
          'invalid_input',
          'Name a session, or choose several with --agent and --since, but not both.',
        );
      return writeToInbox(globals, id, 'The retry', (session) => session.retry({ by: flags.by }));
    });
};

async function retryAll(globals: Globals, sessions: AnyTenant, { agent, since = 0, by }: Flags): Promise<void> {
  // The listing's own `since` goes by when a session began, which may be long before it failed.
  const failed = (await listSessions(sessions, { status: 'failed', agent })).filter(
    ({ updatedAt }) => updatedAt >= since,
  );
  const retried: string[] = [];
  const refused: { session: string; message: string }[] = [];
  const retryOne = async (id: string): Promise<void> => {
    try {
      await sessions.session(id).retry({ by });
      retried.push(id);
    } catch (error) {
      // A refusal that is about the store would be the same for all of them.
      const own =
        isPerdureError(error) && ['conflict', 'not_found'].includes(error.code) && error.message.includes(`"${id}"`);
      if (!own) throw error;
      refused.push({ session: id, message: error.message });
    }
  };
  // The oldest first, as they came.
  const ids = failed.map(({ id }) => id).reverse();
  for (let start = 0; start < ids.length; start += AT_ONCE)
    await Promise.all(ids.slice(start, start + AT_ONCE).map(retryOne));

  if (retried.length === 0 && refused.length > 0) process.exitCode = EXIT.failed;
  if (globals.json) return printJson({ retried, refused });
  for (const { message } of refused) warn(message);
  if (retried.length === 0)
    return note(`There is nothing to retry.${agent !== undefined && failed.length === 0 ? OLD_NAMES : ''}`);
  print(`A retry is in the inbox of ${count(retried.length, 'session')}.`);
  if (!globals.url) note(`If no worker is running: ${commandLine(globals, 'resume', ['FILE'])}`);
}
