import type { Status, Usage } from '../../kernel/events.js';
import type { Json } from '../../kernel/json.js';
import type { Branch } from '../../trace/branch.js';
import type { Checkpoint } from '../sessions/api.js';

/** A session with all that came of it. */
export interface SessionTree {
  id: string;
  agent: string;
  status: Status;
  seq: number;
  usage: Usage;
  /** For a fork, the last event that it inherits. */
  forkedAt: number | null;
  checkpoints: Checkpoint[];
  children: SessionTree[];
  /** Those of a fork that has been removed take its place. */
  forks: SessionTree[];
}

export interface SessionDiff {
  /** The last event that the two share: 0 if they have no history in common. */
  sharedSeq: number;
  /** What each has done since. */
  branches: (Branch & { id: string; status: Status; output: Json })[];
}
