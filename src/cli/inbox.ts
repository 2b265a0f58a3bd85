import type { Session } from '../features/sessions/api.js';
import { commandLine } from './command-line.js';
import type { Globals } from './flags.js';
import { type AnyTenant, withTenant } from './open.js';
import { note, print, printJson } from './output.js';
import { oneLine } from './text.js';

/** Delivers something to a session, and says so once it is on disk. */
export function writeToInbox(
  globals: Globals,
  id: string,
  subject: string,
  deliver: (session: Session, tenant: AnyTenant) => Promise<unknown>,
): Promise<void> {
  return withTenant(globals, async (sessions) => {
    const session = sessions.session(id);
    await deliver(session, sessions);
    if (globals.json) return printJson(await session.state());
    print(oneLine(`${subject} is in the inbox of ${id}.`));
    if (!globals.url) note(`If no worker is running: ${commandLine(globals, 'resume', ['FILE', id])}`);
  });
}
