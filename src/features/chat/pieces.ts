// A conversation as one viewer may see it, in no protocol's words. Each object is updated in place as the log grows.
import type { EndStatus, Request, Status, Usage } from '../../kernel/events.js';
import type { Json } from '../../kernel/json.js';

/** A message to the agent. */
export interface Said {
  role: 'user';
  id: string;
  mailId: string;
  input: Json;
  /** The turn that it started, and the event that did. Neither is set if it only steered a turn, or is still queued. */
  start?: { turn: number; seq: number };
}

/** All that the agent says and does in one turn. */
export interface Reply {
  role: 'assistant';
  id: string;
  /** Of the message that it answers. */
  mailId: string;
  pieces: Piece[];
  /** The last event that concerned it. */
  seq: number;
  ending?: { status: EndStatus; error?: string };
  usage?: Usage;
}

export type Piece = Step | Prose | Call | Source | Note;

/** Begins what one call of the model gives. Only pieces after the last of these are ever taken back. */
export type Step = { kind: 'step' };

/** Its text only grows. If what it said turns out wrong, the piece is taken back. */
export type Prose = { kind: 'text' | 'reasoning'; id: string; text: string; done: boolean };

/** A call of a tool, or a request that the viewer may answer and that belongs to no call in sight. */
export interface Call {
  kind: 'call';
  id: string;
  tool: string;
  /**
   * It is `drafted` while the model writes its arguments, and `open` from then until it ends. In between it may wait for
   * the viewer's `approval`, or for a `result` from the viewer's page.
   */
  state: 'drafted' | 'open' | 'approval' | 'result' | 'done' | 'failed' | 'denied';
  /** The JSON of its arguments so far, while it is `drafted`. */
  draft: string;
  /** Empty if the viewer may not see it, as `output` is then null. */
  input: unknown;
  output?: Json;
  error?: string;
  /** The page gives its result. */
  byPage?: boolean;
  /** Its latest request. The state says whether that is the viewer's to answer. */
  request?: Request;
}

export type Source = { kind: 'source'; id: string; url: string; title?: string };

/** A wait for someone else, a sign-in, a word about a call, or an output that is not text. */
export type Note = { kind: 'note'; id: string } & (
  | { name: 'waiting'; data: { open: boolean; toolCallId?: string; message: string } }
  | { name: 'sign-in'; data: { open: boolean; url: string; server: string } }
  | { name: 'notice'; data: { about: 'reused' | 'changed'; toolCallId: string; message: string } }
  | { name: 'output'; data: Json }
);

/** The calls that wait for the viewer. */
export function awaited({ pieces }: Reply): Call[] {
  return pieces
    .filter((piece) => piece.kind === 'call')
    .filter(({ state }) => state === 'approval' || state === 'result');
}

/** Whether it waits for someone other than the viewer's page, such as staff. */
export function waitsForOthers({ pieces }: Reply): boolean {
  return pieces.some(
    (piece) => piece.kind === 'note' && (piece.name === 'waiting' || piece.name === 'sign-in') && piece.data.open,
  );
}

export function statusOf(reply: Reply): Status {
  return reply.ending?.status ?? (awaited(reply).length > 0 || waitsForOthers(reply) ? 'waiting' : 'running');
}

/** An approval's id holds its call's, so one from another turn or branch matches nothing. */
export function approvalIdOf({ id, request }: Call): string {
  return `${id}:${request?.id ?? 'denied'}`;
}
