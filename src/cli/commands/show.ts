import { behindText, sleepName } from '../../conversation/sleep-name.js';
import type { Session, SessionState } from '../../features/sessions/api.js';
import { awaitedKeyOf } from '../../features/sessions/queued.js';
import { WaitCompleted, WaitStarted } from '../../kernel/events.js';
import { ModelFailed } from '../../model/events.js';
import type { AddCommand } from '../flags.js';
import { type AnyTenant, withTenant } from '../open.js';
import { print, printJson } from '../output.js';
import { openRequestLines, outputText, statusText, usageText } from '../terminal/summary.js';
import { oneLine, paintFor, printable, table } from '../text.js';

/** A model call that is put off is the last thing that its session logs. */
const LAST_EVENTS = 10;

export const show: AddCommand = (program, globals) => {
  program
    .command('show')
    .description("Show a session's state, its output and its open requests")
    .argument('<session>')
    .action(async (id: string) => {
      const { state, cause } = await withTenant(globals, async (sessions) => {
        const session = sessions.session(id);
        const state = await session.state();
        if (globals.json) return { state };
        return { state, cause: (await causeOfWait(session, state)) ?? (await keyAwaited(sessions, id)) };
      });
      if (globals.json) return printJson(state);
      const paint = paintFor(process.stdout);
      const facts = {
        Session: oneLine(state.id),
        Agent: oneLine(state.agent),
        User: state.user !== undefined && oneLine(state.user),
        'Concurrency key': state.concurrencyKey !== undefined && oneLine(state.concurrencyKey),
        Priority: state.priority !== undefined && String(state.priority),
        Status: statusText(state, paint),
        Error: state.error && oneLine(`${state.error.message} (${state.error.code})`),
        Held: state.held && `${oneLine(state.held.message)} (since ${new Date(state.held.since).toISOString()})`,
        Usage: usageText(state.usage),
        Events: String(state.seq),
        Started: new Date(state.createdAt).toISOString(),
        Updated: new Date(state.updatedAt).toISOString(),
        Wakes: state.wakeAt !== null && new Date(state.wakeAt).toISOString(),
        'Waits for': cause && oneLine(cause),
      };
      print(table(Object.entries(facts).flatMap(([name, value]) => (value ? [[paint.dim(name), value]] : []))));
      if (state.output !== null) print(`\n${printable(outputText(state.output))}`);
      for (const line of openRequestLines(globals, state, paint)) print(line);
    });
};

/** Only the store knows a concurrency key's queue, so a client is not told. */
async function keyAwaited(tenant: AnyTenant, id: string): Promise<string | undefined> {
  if (!('core' in tenant)) return undefined;
  const { store } = tenant.core;
  const row = await store.find(tenant.name, id);
  const awaited = row && (await awaitedKeyOf(store, row));
  return (
    awaited && `Its concurrency key${awaited.holder === undefined ? '' : `, which session "${awaited.holder}" has`}`
  );
}

/** Why a call has been put off, if one has. */
async function causeOfWait(
  session: Pick<Session, 'events'>,
  { status, wakeAt, seq }: SessionState,
): Promise<string | undefined> {
  if (status !== 'waiting' || wakeAt === null) return undefined;
  let failure: string | undefined;
  let key = '';
  const behind = new Map<string, string>();
  for await (const event of session.events({ after: Math.max(0, seq - LAST_EVENTS) })) {
    if (ModelFailed.is(event)) failure = event.data.error.message;
    else if (WaitCompleted.is(event)) behind.delete(event.data.key);
    else if (WaitStarted.is(event) && event.data.behind) behind.set(event.data.key, behindText(event.data.behind));
    else if (WaitStarted.is(event) && event.data.until === wakeAt) key = event.data.key;
  }
  if (behind.size > 0) return [...behind.values()].map((what) => what.replace(/^t/, 'T')).join('; ');
  if (sleepName(key) === 'rate limit') return "Its turn under the model's rate limit";
  if (key.includes('#budget')) return 'Room in a budget, which other calls have reserved';
  return sleepName(key) === 'backoff' && failure ? `Another attempt. ${failure}` : undefined;
}
