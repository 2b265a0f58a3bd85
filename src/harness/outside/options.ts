import { type AdapterOptions, checkKeys, misconfigured, type ToolRule } from '../adapter.js';

/** The options of every agent that runs outside Perdure. */
export interface OutsideOptions
  extends Pick<AdapterOptions, 'name' | 'description' | 'forUsers' | 'input' | 'policy' | 'secrets'> {
  /** What needs a person's approval, by name. `*` stands for all the rest. */
  tools?: Readonly<Record<string, Pick<ToolRule, 'approval' | 'approver' | 'approvals' | 'approvalExpiry'>>>;
}

export function checkOptions(subject: string, options: OutsideOptions, own: readonly string[]): void {
  checkKeys(subject, options, ['name', 'description', 'forUsers', 'input', 'policy', 'secrets', 'tools', ...own]);
  for (const [name, rule] of Object.entries(options.tools ?? {})) {
    const unfit = ['once', 'spends', 'recheck'].find((option) => Object(rule)[option] !== undefined);
    if (unfit)
      throw misconfigured(
        `${subject}, tool "${name}"`,
        `the agent acts outside Perdure, which only allows or refuses each action, so it takes no "${unfit}". Put that on a tool or a workflow's step of your own.`,
      );
    checkKeys(`${subject}, tool "${name}"`, rule, ['approval', 'approver', 'approvals', 'approvalExpiry']);
  }
}

// Timers overflow after 24 days.
const MOST_SECONDS = 2_000_000;

export function checkSeconds(subject: string, values: Record<string, number>): void {
  for (const [option, value] of Object.entries(values)) {
    if (typeof value === 'number' && value > 0 && value <= MOST_SECONDS) continue;
    throw misconfigured(subject, `"${option}" is ${String(value)}, but must be above 0 and at most ${MOST_SECONDS}.`);
  }
}
