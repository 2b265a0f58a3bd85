import type { Fields } from './events.js';
import { isRecord } from './json.js';
import type { NewSession } from './store.js';

/**
 * Gives `call.context` its type, everywhere:
 *
 *     declare module 'perdure' {
 *       interface Register {
 *         context: { db: Database };
 *       }
 *     }
 */
// biome-ignore lint/suspicious/noEmptyInterface: programs add to it
export interface Register {}

export type RegisteredContext = Register extends { context: infer Context } ? Context : unknown;

/** Whom a session serves. Its children serve the same. */
export interface Served {
  /** Undefined if the session was started with no `user`. */
  user: string | undefined;
  metadata: Readonly<Record<string, string>>;
  /** The session at the top of this one's tree of children. */
  rootSessionId: string;
  /** What the runtime's `context` function gave, on this worker. It is never stored. */
  context: RegisteredContext;
}

/**
 * The same, in the types of 0.1.0, of which programs make their own values to test a tool or a hook. The runtime always
 * gives all of it. A program that registers a context was written later, so for it nothing is optional.
 */
export type ServedIfKnown = Register extends { context: unknown } ? Served : Partial<Served>;

type Place = Pick<NewSession, 'id' | 'depth' | 'settings'>;

const NO_METADATA: Served['metadata'] = Object.freeze({});

/** A child's own `user` only says whose memory it was lent, so it is the last resort. */
export function userOf({ settings: { inherited, own } }: Pick<NewSession, 'settings'>): string | undefined {
  const user = inherited.user ?? own.user;
  return typeof user === 'string' ? user : undefined;
}

export function metadataOf({ settings: { inherited } }: Pick<NewSession, 'settings'>): Served['metadata'] {
  return isRecord(inherited.metadata) ? (Object.freeze(inherited.metadata) as Served['metadata']) : NO_METADATA;
}

/** Undefined for a child that 0.1.0 started. */
export function rootIdOf({ id, depth, settings }: Place): string | undefined {
  const root = depth === 0 ? id : settings.inherited.rootId;
  return typeof root === 'string' ? root : undefined;
}

/** The inherited settings that tell a child whom its tree serves. */
export function servedByTree(parent: Place): Fields {
  return parent.depth === 0 ? { rootId: parent.id, user: userOf(parent) } : {};
}

/** What every function of a program is told of the session that it runs in. */
export function servedBy(turn: {
  session: NewSession;
  supplied?: Partial<Served>;
}): Served & { sessionId: string; tenant: string } {
  const { session } = turn;
  return {
    sessionId: session.id,
    tenant: session.tenant,
    user: userOf(session),
    metadata: metadataOf(session),
    rootSessionId: rootIdOf(session) ?? session.id,
    context: undefined,
    ...turn.supplied,
  };
}
