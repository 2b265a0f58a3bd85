import { z } from 'zod';
import type { SessionRow } from '../../kernel/store.js';
import type { Parts } from '../../runtime/parts.js';
import type { SessionFiles } from '../../sandbox/workspace/session-files.js';

export const At = z.int().optional().describe('The files as they were at this event. By default the latest.');

export const Listing = z.object({
  at: z
    .int()
    .describe('The event at which the files were so. Pass it on to read the same files, whatever runs meanwhile.'),
  files: z.array(
    z.object({
      path: z.string(),
      kind: z.enum(['file', 'folder', 'link']),
      mode: z.int().optional(),
      size: z.int().optional(),
      modifiedMs: z.int().optional(),
      target: z.string().optional(),
    }),
  ),
});

export async function filesAt({ store }: Parts, session: SessionRow, seq: number | undefined): Promise<SessionFiles> {
  return (await import('../../sandbox/workspace/session-files.js')).SessionFiles.at(store, session, seq);
}
