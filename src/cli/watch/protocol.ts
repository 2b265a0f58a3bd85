// `serve --watch` is a supervisor that owns the port, and one child process for each version of the code.
// Only a new process forgets every module, timer and connection of the old code.

/** Marks a child. */
export const WATCHED = 'PERDURE_WATCHED';

export type FromChild =
  /** The code rests on this file, as it was when it was read. */
  | { type: 'read'; path: string; version: string }
  /** From now on the child may be running calls, so it must be asked to stop, and not killed. */
  | { type: 'loaded' }
  /** The child is ready for connections. */
  | { type: 'listen'; port: number; host: string };

export type ToChild =
  /** The port that the supervisor listens on, or why it cannot. */
  | { type: 'listening'; port: number; problem?: string }
  /** Comes with a socket. */
  | { type: 'connection' }
  /** Newer code has taken over. */
  | { type: 'retire' }
  | { type: 'stop' };
