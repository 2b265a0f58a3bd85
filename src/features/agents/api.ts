export interface AgentInfo {
  name: string;
  kind: string;
  description?: string;
  /** The JSON Schema of its input, if it has one. */
  input?: unknown;
}

/** What would go wrong for one unfinished session under the code that was checked. */
export interface CheckProblem {
  session: string;
  /** Absent for the default tenant. */
  tenant?: string;
  /**
   * The first two are holds. `unknown_tool` and `invalid_arguments` are about an approval, and `invalid_input` about a
   * queued message. `undecided` means that the answer depends on something that a check does not run.
   */
  reason: 'code_changed' | 'unknown_agent' | 'unknown_tool' | 'invalid_arguments' | 'invalid_input' | 'undecided';
  message: string;
}

export interface CheckReport {
  ok: boolean;
  /** How many unfinished sessions there were, children included. */
  checked: number;
  problems: CheckProblem[];
}
