export const SWITCH_KINDS = ['tool', 'agent', 'tenant'] as const;
export type SwitchKind = (typeof SWITCH_KINDS)[number];

/** Something that is off. */
export interface Switch {
  kind: SwitchKind;
  name: string;
  /** Where it is off: one tenant, or `*` for all. */
  tenant: string;
  by: string | null;
  reason: string | null;
  time: number;
}

export interface SwitchOptions {
  by?: string;
  reason?: string;
}
