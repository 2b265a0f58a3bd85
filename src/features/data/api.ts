import type { Duration } from '../../kernel/duration.js';

export interface ImportOptions {
  /** For Chat Completions transcripts: the agent that carries them on when they are forked or sent a message. */
  agent?: string;
  /** For transcripts: the session's id. A second conversation gets `ID-2`, and so on. */
  id?: string;
  /** Who is asking, for the audit. */
  by?: string;
}

export interface Imported {
  /** The ids of the new sessions, children included, in the order of the file. */
  imported: string[];
}

export interface PruneOptions {
  /** How long a session and all of its children must have been unchanged. */
  olderThan: Duration;
  /** Lists what would go, and removes nothing. */
  dryRun?: boolean;
  /** Who is asking, for the audit. */
  by?: string;
}

export interface Removal {
  /** The ids of the sessions, children included. */
  removed: string[];
  /** From `prune`, if it freed workspace content that no session needs any more. */
  freedBytes?: number;
}
