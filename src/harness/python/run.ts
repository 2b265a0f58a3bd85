import type { HarnessTurn, Json } from '../adapter.js';
import { PythonRecorded, partsOf, partsProblem } from '../adapter.js';
import { Nodes } from './nodes.js';
import type { PythonProcess } from './process.js';
import { errorOf, type Result, type RunMessage, type TurnStart } from './protocol.js';
import type { PythonState } from './state.js';
import { answer, type Perform } from './verbs.js';

const FATAL_DEATHS = 5;
// While one branch waits, the others get this long after each exchange to reach their next call. Then the session parks.
export const GRACE_MS = 300;
// A replay answers one branch at once, while another may be in its own code for as long as it was the first time. To give
// up on that one would hold a session whose code has not changed.
const BRANCH_MS = 10_000;
// How long a new process gets to come back to a call that the dead one had begun.
const ORPHAN_MS = 10_000;

export interface RunRules {
  repeatable: readonly string[] | true;
  /** The user has asked for attempts at the model gate, which then come before the framework's own. */
  alwaysRetries: boolean;
}

interface Caller {
  python: PythonProcess;
  id: number;
  /** Awaited before it is told the result. */
  before?(result: Result): Promise<void>;
}

interface VerbCall {
  /** Absent from the death of a process until its successor asks for the same key. */
  caller?: Caller;
  /** Wakes the attempt that waits for a caller. */
  adopt?(): void;
  result?: Result;
}

/**
 * One stay of a turn on this worker. If Python dies, the turn starts again from its top in a new process, while its
 * calls live on here: the gates retry or doubt the ones that were cut, and the new process finds each by its key.
 */
export class PythonRun {
  readonly #turn: HarnessTurn<PythonState>;
  readonly #process: () => Promise<PythonProcess>;
  readonly #calls = new Map<string, VerbCall>();
  readonly #rules: RunRules;
  #nodes: Nodes;
  #deaths = 0;
  #over = false;
  #strict = false;
  #release: (() => void) | undefined;
  #quiet: NodeJS.Timeout | undefined;
  #orphaned: NodeJS.Timeout | undefined;
  #stop: (() => void) | undefined;

  constructor(turn: HarnessTurn<PythonState>, process: () => Promise<PythonProcess>, rules: RunRules) {
    this.#rules = rules;
    this.#nodes = new Nodes(turn);
    this.#turn = turn;
    this.#process = process;
    turn.signal.addEventListener('abort', () => {
      this.#stop?.();
      this.#finish();
    });
  }

  async output(): Promise<Json> {
    try {
      for (;;) {
        this.#hold();
        const python = await this.#process();
        const { state, number, rehearsing } = this.#turn;
        // A framework, or a function with records of its own, resumes from those and does not ask for earlier calls.
        this.#strict = python.plain && !state.records.some(({ turn }) => turn === number);
        if (this.#strict) this.#turn.checkReplay();
        else if (rehearsing) return null;
        const ended = await this.#runOnce(python);
        if ('output' in ended) return ended.output;
        if (++this.#deaths < FATAL_DEATHS) continue;
        const message = `Python died ${FATAL_DEATHS} times in a row without progress. The last time, it ${ended.died}.`;
        throw errorOf({ code: 'poison', message });
      }
    } finally {
      this.#finish();
    }
  }

  #runOnce(python: PythonProcess): Promise<{ output: Json } | { died: string }> {
    const { sessionId, tenant, user, metadata, rootSessionId, number, input, history, state } = this.#turn;
    const parts = python.plain ? {} : partsByTurn([...history.map((past) => past.input), input], number);
    return new Promise((resolve, reject) => {
      if (this.#over) return;
      const onMessage = (message: RunMessage): void => {
        if (message.type === 'call') this.#onCall(python, message);
        else if (message.type === 'enter') this.#onEnter(python, message);
        else if (message.type === 'leave') this.#nodes.leave(message.node, message.raised);
        else if (message.type === 'record') this.#turn.record(PythonRecorded({ turn: number, value: message.value }));
        else if (message.error) reject(errorOf(message.error));
        else resolve({ output: message.output });
        this.#stir();
      };
      const onDeath = (died: string): void => {
        for (const call of this.#calls.values()) call.caller = undefined;
        this.#nodes = new Nodes(this.#turn);
        this.#hold();
        resolve({ died });
      };
      this.#stop = python.run(
        { sessionId, tenant, user, metadata, rootSessionId, number, input, history, parts, records: state.records },
        { onMessage, onDeath },
      );
    });
  }

  #onCall(python: PythonProcess, { id, key, node, request }: Extract<RunMessage, { type: 'call' }>): void {
    const before = node ? this.#nodes.atGate(node, key) : undefined;
    this.#attach(key, { python, id, before }, (call) =>
      answer(this.#turn, key, request, this.#performer(call), this.#rules.alwaysRetries),
    );
  }

  #onEnter(python: PythonProcess, { id, node, name, repeatable }: Extract<RunMessage, { type: 'enter' }>): void {
    const nodes = this.#nodes;
    const listed = this.#rules.repeatable;
    const watched = !(repeatable || listed === true || listed.includes(name));
    const before = async ({ result, error }: Result): Promise<void> => {
      if (!result && !error) await nodes.enter(node, watched);
    };
    const doubt = watched && nodes.doubt(node);
    if (doubt) this.#attach(doubt, { python, id, before }, () => nodes.ask(doubt, name));
    else void this.#reply({ caller: { python, id, before }, result: {} });
  }

  #attach(key: string, caller: Caller, start: (call: VerbCall) => Promise<Result>): void {
    const known = this.#calls.get(key);
    const call = known ?? {};
    this.#calls.set(key, call);
    call.caller = caller;
    call.adopt?.();
    if (known) return void this.#reply(call);
    void start(call).then((result) => {
      call.result = result;
      this.#deaths = 0;
      return this.#reply(call);
    });
  }

  async #reply({ caller, result }: VerbCall): Promise<void> {
    if (!caller || !result) return;
    this.#hold();
    await caller.before?.(result);
    caller.python.send({ type: 'result', id: caller.id, ...result });
    this.#stir();
  }

  #performer(call: VerbCall): Perform {
    return async (orders, signal, onText) => {
      if (!call.caller && !this.#over)
        await new Promise<void>((resolve) => {
          call.adopt = resolve;
        });
      signal.throwIfAborted();
      if (call.caller) return call.caller.python.perform(call.caller.id, orders, signal, onText);
      throw errorOf({ code: 'abandoned', status: 400, message: 'Python died, and did not make this call again.' });
    };
  }

  /** Keeps the session from parking. */
  #hold(): void {
    clearTimeout(this.#quiet);
    clearTimeout(this.#orphaned);
    if (this.#release || this.#over) return;
    const released = new Promise<void>((resolve) => {
      this.#release = resolve;
    });
    void this.#turn.work(() => released);
  }

  /** Python is busy for certain while it waits for no call, or a node is in its own code. */
  #stir(): void {
    this.#hold();
    if (this.#over || this.#nodes.busy || ![...this.#calls.values()].some(({ caller, result }) => caller && !result))
      return;
    const awaited = this.#strict && this.#turn.state.calls.branched.some((key) => !this.#calls.has(key));
    this.#quiet = setTimeout(() => this.#letGo(), awaited ? BRANCH_MS : GRACE_MS);
    this.#orphaned = setTimeout(() => this.#abandon(), ORPHAN_MS);
  }

  #letGo(): void {
    this.#release?.();
    this.#release = undefined;
  }

  #abandon(): void {
    for (const call of this.#calls.values()) call.adopt?.();
  }

  #finish(): void {
    this.#over = true;
    clearTimeout(this.#quiet);
    clearTimeout(this.#orphaned);
    this.#abandon();
    this.#letGo();
  }
}

/** `last` is the number of the turn with the last of these inputs. */
function partsByTurn(inputs: Json[], last: number): TurnStart['parts'] {
  const found: TurnStart['parts'] = {};
  for (const [index, input] of inputs.entries()) {
    const parts = partsProblem(input) ?? partsOf(input);
    if (parts) found[last - inputs.length + 1 + index] = parts;
  }
  return found;
}
