import { blueprintOf, type Overrides } from '../agent/setup.js';
import { never } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import { TurnEnded } from '../kernel/events.js';
import { Folds } from '../kernel/folds.js';
import { parseEvent } from '../kernel/pages.js';
import type { EventRow, Mail, Segment, SessionRow } from '../kernel/store.js';
import { didYouMean } from '../kernel/suggest.js';
import { resolveModel } from '../model/resolve.js';
import { isPrompt } from '../prompts/prompt.js';
import { Shelf } from '../prompts/shelf.js';
import { recordAction } from '../store/actions.js';
import { Records } from '../store/records.js';
import type { ForkRule } from '../tool/fork-effects.js';
import { acceptChoice, acceptCount, acceptInput, acceptName, acceptText, invalid } from './accept.js';
import type { Checkpoint, ForkOptions } from './api.js';
import { type Creation, createOnce, type Extras, newRoot } from './create.js';
import { isNotifier } from './notify.js';
import type { Parts } from './parts.js';

/** Makes a fork: one row that points into its parent's log, and mail that tells the fork's first worker what it is. */
export async function forkSession(
  parts: Parts,
  parent: SessionRow,
  options: ForkOptions,
  { inherited = {}, before }: Extras = {},
): Promise<Creation> {
  if (isNotifier(parent.harness)) throw invalid(`Session "${parent.id}" only sends a notice, so it cannot be forked.`);
  const at = await forkPoint(parts, parent, options.at);
  const effects = acceptChoice('effects', options.effects ?? 'ask', ['ask', 'recorded', 'live']);
  const input =
    options.input === undefined ? undefined : await acceptInput(parts, parent.harness, options.input, parent);
  const overrides = acceptOverrides(parts, options);
  checkOverrides(parts, parent.harness, overrides);
  if (overrides.promptVersion) await checkPromptVersion(parts, parent, overrides.promptVersion);
  const [last] = await parts.store.read(parent, at - 1, 1);

  const session = newRoot(parts, parent.tenant, parent.harness, options.id, {
    parent: parent.uid,
    at,
    effects,
    input,
    ...overrides,
  });
  const fork: ForkRule = { effects, source: parent.uid, at };
  session.lineage = lineageUpTo([...parent.lineage, { uid: parent.uid, seq: at }], at);
  session.head = last?.hash ?? '';
  session.settings = {
    inherited: { ...parent.settings.inherited, ...inherited, fork },
    own: { ...parent.settings.own, ...session.settings.own, ...overrides },
  };

  const by = acceptText(parts, 'by', options.by);
  const mail: Mail[] = [{ id: 'fork', body: { kind: 'fork', sessionId: parent.id, at } }];
  if (input !== undefined) mail.push({ id: 'start', body: { kind: 'interrupt', input, by } });
  const creation = await createOnce(parts, session, mail, before);
  const action = { type: 'session.forked', by, session: session.id, args: { from: parent.id, at, effects } };
  if (creation.created) await recordAction(parts.store.database, parent.tenant, action);
  const workerHere = parts.options.worker !== false && parts.registry.find(parent.harness) !== undefined;
  if (creation.created && last && input === undefined && !workerHere) await restIfEnded(parts, session.uid, last);
  return creation;
}

/** A fork that ends with a turn has nothing to do, and perhaps no worker to find that out. Its mail can wait for its next turn. */
async function restIfEnded({ store }: Parts, uid: string, last: EventRow): Promise<void> {
  const event = parseEvent(last);
  if (!TurnEnded.is(event)) return;
  await store.database.all(
    'update perdure.sessions set status = ?, due_at = null where uid = ? and epoch = 0 and delivered = 1',
    [event.data.status, uid],
  );
}

/**
 * A fork's summary is written by its first worker. Until then it is folded for whoever asks, so that making a fork
 * takes the same time however long the history is.
 */
export async function withInheritedSummary({ store }: Parts, session: SessionRow): Promise<SessionRow> {
  if (session.seq !== session.lineage.at(-1)?.seq) return session;
  const { journal } = await Folds.restore(store, session, { name: session.harness, replays: false, run: never });
  const { output, stopReason, error, compensated } = journal.ending ?? {};
  return { ...session, summary: { usage: journal.usage, output, stopReason, error, compensated } };
}

/** Every ancestor stays in the list, even one whose own events all lie past `at`, so that the last is always the parent. */
function lineageUpTo(segments: readonly Segment[], at: number): Segment[] {
  return segments.map(({ uid, seq }) => ({ uid, seq: Math.min(seq, at) }));
}

async function forkPoint(parts: Parts, parent: SessionRow, at: number | string | undefined): Promise<number> {
  if (parent.seq === 0) throw invalid(`Session "${parent.id}" has no events yet, so there is nothing to fork.`);
  if (typeof at !== 'string') return acceptCount('at', at ?? parent.seq, 1, parent.seq);
  if (/^-?\d+$/.test(at)) return acceptCount('at', Number(at), 1, parent.seq);
  const checkpoints = await listCheckpoints(parts, parent);
  const found = checkpoints.find(({ name }) => name === at);
  if (found) return found.seq;
  throw new PerdureError(
    'not_found',
    `Session "${parent.id}" has no checkpoint "${at}".${didYouMean(
      at,
      checkpoints.map(({ name }) => name),
    )}`,
  );
}

function acceptOverrides(parts: Parts, options: ForkOptions): Overrides {
  const model = acceptText(parts, 'model', options.model);
  const instructions = acceptText(parts, 'instructions', options.instructions);
  const { tools, promptVersion } = options;
  if (instructions !== undefined && promptVersion !== undefined)
    throw invalid('Give a fork "instructions" or "promptVersion", not both.');
  if (model !== undefined) resolveModel(model);
  if (tools !== undefined && !(Array.isArray(tools) && tools.every((name) => typeof name === 'string')))
    throw invalid('"tools" must be a list of tool names.');
  return {
    ...(model !== undefined && { model }),
    ...(instructions !== undefined && { instructions }),
    // A pin also ends the instructions that an earlier fork was given.
    ...(promptVersion !== undefined && {
      promptVersion: acceptCount('promptVersion', promptVersion, 1),
      instructions: undefined,
    }),
    ...(tools && { tools }),
  };
}

/** An override that matches nothing would be ignored in silence. Only a process that has the agent can tell. */
function checkOverrides({ registry }: Parts, name: string, overrides: Overrides): void {
  const definition = registry.find(name);
  const [first] = Object.keys(overrides);
  if (!definition || first === undefined) return;
  if (definition.kind !== 'agent')
    throw invalid(`"${name}" is a ${definition.kind}, so it has no ${first} for a fork to change.`);
  const { sources, options } = blueprintOf(definition);
  if (sources.some(({ kind }) => kind === 'toolkit') || options.handoffs?.length) return;
  const known = sources.flatMap((source) => (source.kind === 'tool' ? source.name : []));
  const unknown = overrides.tools?.find((tool) => !known.includes(tool));
  if (unknown !== undefined)
    throw invalid(
      `"${name}" has no tool "${unknown}".${didYouMean(unknown, known) || ` It has: ${known.join(', ')}.`}`,
    );
}

async function checkPromptVersion({ registry, store }: Parts, parent: SessionRow, version: number): Promise<void> {
  const definition = registry.find(parent.harness);
  if (!definition) return;
  const given = definition.kind === 'agent' ? blueprintOf(definition).options.instructions : undefined;
  if (!isPrompt(given)) throw invalid(`"${parent.harness}" has no prompt(), so there is no version for a fork to pin.`);
  await new Shelf(store.database, parent.tenant).version(given.name, version);
}

/** A checkpoint is a name kept beside the log, so making one needs no worker and changes no session. */
function checkpointsOf({ store }: Parts): Records<Checkpoint> {
  return new Records(store.database, 'checkpoint');
}

export async function addCheckpoint(
  parts: Parts,
  session: SessionRow,
  name: string,
  at: number | undefined,
): Promise<Checkpoint> {
  if (/^\d+$/.test(acceptName('checkpoint', name)))
    throw invalid(`The checkpoint name "${name}" would read as a sequence number. Put a letter in it.`);
  const checkpoint = { name, seq: await forkPoint(parts, session, at) };
  const key = `${session.uid}/${name}`;
  const records = checkpointsOf(parts);
  if (
    (await records.add(session.tenant, key, checkpoint)) ||
    (await records.get(session.tenant, key))?.seq === checkpoint.seq
  )
    return checkpoint;
  throw new PerdureError('conflict', `Session "${session.id}" already has a checkpoint "${name}", at another event.`);
}

export async function listCheckpoints(parts: Parts, { tenant, uid }: SessionRow): Promise<Checkpoint[]> {
  return (await checkpointsOf(parts).list(tenant, `${uid}/`)).map(({ value }) => value).sort((a, b) => a.seq - b.seq);
}
