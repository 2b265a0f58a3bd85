import type { Fields } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import type { StepOptions } from '../kernel/step.js';
import type { SessionRow } from '../kernel/store.js';
import type { Database } from '../store/database.js';
import type { Guardrail } from './guardrail.js';
import type { ToolHooks } from './hooks.js';
import type { Instead } from './instead.js';
import type { Layers } from './policy.js';
import type { Tool } from './tool.js';

/** One call, as a harness hands it to the gate. */
export interface Call {
  /** Minted by the harness. A provider's id will not do: those go missing and are reused. */
  key: string;
  name: string;
  args: Json;
  /** The tools that may be called. */
  tools: ReadonlyMap<string, Tool>;
  /** Why the call must not run, if the harness already knows. */
  problem?: string;
  hooks?: readonly ToolHooks[];
  guardrails?: readonly Guardrail[];
  /** The caller's own policies, which bind its children too. */
  policies?: Layers;
  /** Names the events. Default `tool`. */
  kind?: 'tool' | 'step';
  /** For a workflow's step. The `marks` are added to its outcome, and a switch on any of its `names` stops it too. */
  step?: {
    retry: StepOptions['retry'];
    compensates: boolean;
    output: { marks(): Fields } | undefined;
    names: readonly string[];
    /** Looks at the facts of the approval before it. If they have changed, it calls `onChange` and asks again. */
    recheck?(onChange: () => void): Promise<Instead | 'approved again' | undefined>;
  };
  /** The running time that the turn has left. A call that is safe to cut is cut then. */
  remainingMs?: number;
}

/** What the gate needs to know from the runtime. */
export interface ToolPolicy {
  maxResultBytes: number;
  database: Database;
  /** Run before a call's own. */
  hooks: readonly ToolHooks[];
  /** Run before a call's own. */
  guardrails: readonly Guardrail[];
  /** Bind every call. */
  policies: Layers;
  isOff(tenant: string, tool: string): boolean;
  /** Reads the switches again, since this worker's copy may be a moment old. */
  refreshSwitches(): Promise<unknown>;
  /** What the same call returned in the session that this one was forked from. */
  recorded(session: SessionRow, tool: string, args: Json): Promise<{ result?: Json } | undefined>;
}
