import type { StoredError } from '../kernel/errors.js';
import { digest } from '../kernel/ids.js';
import { canonical, isRecord, type Json } from '../kernel/json.js';
import type { NewSession } from '../kernel/store.js';
import type { Turn } from '../kernel/turn.js';
import type { Call, ToolPolicy } from './call.js';
import type { Tool } from './tool.js';

/** What stands in for a call: its `result`, or the message of its `error`. Without `args`, it matches any. */
export type Stub = { tool: string; args?: Json; result?: Json; error?: string };

/** Plain data, kept in a session's inherited settings as `simulation`, so that it binds children and forks on any worker. */
export type Simulation = {
  /** Of those that match a call, the first with `args` counts, or else the first without. */
  stubs?: Stub[];
  /** The share of calls that fail, of these tools or of all. The same seed fails the same calls. */
  faults?: { rate: number; seed?: string | number; tools?: string[] };
  /** Tools that run for real, although they are not `read`. */
  live?: string[];
  /** @internal In a fork, any call that its parent made gets the parent's result. */
  recorded?: boolean;
};

type StandIn = { error: StoredError } | { result: unknown; settledBy: string };

export function isSimulated({ settings }: Pick<NewSession, 'settings'>): boolean {
  return settings.inherited.simulation !== undefined;
}

export function runsLive({ settings }: Pick<NewSession, 'settings'>, name: string): boolean {
  const { simulation } = settings.inherited;
  return isRecord(simulation) && Array.isArray(simulation.live) && simulation.live.includes(name);
}

/** The outcome of a call in a simulated session. If there is none, the call is harmless or allowed, and runs. */
export async function simulate(
  turn: Turn,
  policy: ToolPolicy,
  call: Call,
  tool: Tool,
  args: Json,
): Promise<StandIn | undefined> {
  // An imported session's settings may be anything. What cannot be read allows nothing.
  const { simulation } = turn.session.settings.inherited;
  const { stubs, faults, recorded } = isRecord(simulation) ? simulation : {};
  if (isRecord(faults) && isFault(faults, turn, call))
    return { error: { code: 'injected_fault', message: `"${tool.name}" is unavailable just now, and did not run.` } };

  const own = (Array.isArray(stubs) ? stubs : []).filter(isRecord).filter((stub) => stub.tool === tool.name);
  const stub =
    own.find((each) => each.args !== undefined && canonical(each.args) === canonical(args)) ??
    own.find((each) => each.args === undefined);
  if (stub?.error !== undefined) return { error: { code: 'tool_failed', message: String(stub.error) } };
  if (stub) return { result: stub.result, settledBy: 'stub' };

  // A child is run again, and its own calls are what is reused.
  const reusable = recorded === true && !tool.wait && tool.lane === undefined;
  const found = reusable && (await turn.parts.persist(() => policy.recorded(turn.session, tool.name, args)));
  if (found) return { result: found.result, settledBy: 'recording' };

  if (tool.effect === 'read' || runsLive(turn.session, tool.name)) return undefined;
  const message = `"${tool.name}" did not run: the simulation has no result for these arguments.`;
  return { error: { code: 'not_simulated', message } };
}

/** Drawn from the call's place and not from a generator, so neither timing nor a crash changes it. */
function isFault({ rate, seed, tools }: Record<string, unknown>, turn: Turn, call: Call): boolean {
  if (Array.isArray(tools) && !tools.includes(call.name)) return false;
  const place = digest(String(seed), turn.session.harness, canonical(turn.input), turn.number, call.key, call.name);
  return Number.parseInt(place.slice(0, 8), 16) / 2 ** 32 < Number(rate);
}
