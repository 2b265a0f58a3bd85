import type { AuditKind } from '../../trace/audit.js';

export interface AuditFilter {
  /** This session and its descendants. */
  session?: string;
  tool?: string;
  /** What this person, key or agent did or allowed. */
  actor?: string;
  kind?: AuditKind;
  /** At or after this time. */
  since?: Date | number;
  /** Before this time. */
  until?: Date | number;
}

/** The end of one log. Kept outside the store, it is an anchor: proof of all that the log held up to there. */
export interface AuditHead {
  /** `session:ID`, or `operator:TENANT` for a record of operators' actions. */
  log: string;
  seq: number;
  hash: string;
}

export interface AuditVerdict {
  ok: boolean;
  /** The first break in each log that has one. */
  problems: { log: string; seq: number; problem: string }[];
  /** Of the logs that are whole. */
  heads: AuditHead[];
}
