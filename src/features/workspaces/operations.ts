import { z } from 'zod';
import { operation } from '../operation.js';
import { findSession } from '../sessions/find.js';
import { At, filesAt, Listing } from './files.js';

export const listFiles = operation({
  name: 'files',
  http: 'GET /v1/sessions/:id/files',
  // Like an export, a workspace holds what guardrails may have kept out of the log.
  role: 'operator',
  summary: "List a session's workspace, or all that is under `path` in it.",
  input: z.strictObject({ at: At, path: z.string().optional() }),
  output: Listing,
  find: findSession,
  run: async ({ core, found }, { at = found.seq, path }) => ({
    at,
    files: (await filesAt(core, found, at)).listTimed(path),
  }),
});
