import type { AuditFilter } from '../features/audit/api.js';
import type { ImportSource } from '../features/data/import-source.js';
import type { Operations } from '../features/index.js';
import type { Params } from '../features/operation.js';
import type { EventsOptions, Page, SessionState } from '../features/sessions/api.js';
import type { Event } from '../kernel/events.js';
import type { AuditEntry } from '../trace/audit.js';

export type Route = keyof Operations;

/** The routes that are harmless to send twice. */
type RepeatableRoute = {
  [Each in Route]: Each extends `GET ${string}` ? Each : true extends Operations[Each]['repeatable'] ? Each : never;
}[Route];

type ReadonlyDeep<Value> = Value extends Date
  ? Value
  : Value extends object
    ? { readonly [Key in keyof Value]: ReadonlyDeep<Value[Key]> }
    : Value;

type InputOf<Each extends Route> = ReadonlyDeep<NonNullable<Operations[Each]['input']>['_input']>;
type ResultOf<Each extends Route> = Awaited<ReturnType<Operations[Each]['run']>>;

export interface CallOptions {
  signal?: AbortSignal;
  /** The file, for an operation that takes an upload. */
  content?: ImportSource;
  /** For work that grows with the store. */
  leastTimeoutMs?: number;
  /** Hears that a try failed in a way that leaves its effect unknown. */
  onDoubt?(): void;
}

/** Calls one of `Routes`. The compiler checks the path's parameters, the input and the result against its definition. */
type Call<Routes extends Route> = <Each extends Routes>(
  route: Each,
  params: Params<Each>,
  input?: InputOf<Each>,
  options?: CallOptions,
) => Promise<ResultOf<Each>>;

/** A place in a log. A session's id can be reused once it is removed, so the time of its creation says which log. */
export interface LogPosition {
  seq: number;
  createdAt: number | undefined;
}

/** How a handle reaches one tenant's operations: in this process, or over HTTP. */
export interface Transport {
  /** A call may be sent again after a lost answer. */
  readonly repeats: boolean;
  call: Call<RepeatableRoute>;
  /** For an operation that is not repeatable, and so is never sent twice. */
  callOnce: Call<Exclude<Route, RepeatableRoute>>;
  /** A random id that makes a call safe to repeat. Undefined if calls are not repeated: the runtime then chooses one. */
  freshId(prefix?: string, chars?: number): string | undefined;

  // These three stream or wait, which each transport does in its own way.
  settled(id: string, options: { signal?: AbortSignal }): Promise<SessionState>;
  events(id: string, options: EventsOptions): AsyncIterable<{ event: Event; position: LogPosition }>;
  auditEntries(filter: AuditFilter): AsyncGenerator<AuditEntry>;
}

/**
 * An operation's input: a method's options, its other arguments, and `defaults` for the options that are not set.
 * Options that are no object, as in `fork(3)`, are passed on as they are, to be refused.
 */
export function inputOf<Options extends object, Fields extends object>(
  options: Options,
  fields: Fields,
  defaults: Partial<Options> = {},
): Options & Fields {
  if (typeof options !== 'object' || Array.isArray(options)) return options as Options & Fields;
  const unset = Object.entries(defaults).filter(([name]) => Object(options)[name] === undefined);
  return { ...options, ...Object.fromEntries(unset), ...fields };
}

/** Over HTTP a page's items are named for what they are. In the library they are always `items`. */
export function pageOf<Name extends string, Item>(
  name: Name,
  answer: Record<NoInfer<Name>, Item[]> & { next: string | null },
): Page<Item> {
  return { items: answer[name], next: answer.next };
}

/** With their ids chosen here, the items are stored once however often the call is sent. */
export function withFreshIds<Item extends { id?: string }>(
  transport: Transport,
  items: readonly Item[],
  prefix: string,
  chars?: number,
): readonly Item[] {
  if (!transport.repeats) return items;
  return items.map((item) => ({ ...item, id: item.id ?? transport.freshId(prefix, chars) }));
}
