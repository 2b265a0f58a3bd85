import { z } from 'zod';
import { At, filesAt, Listing } from '../../features/workspaces/files.js';
import { download } from '../download.js';
import { type Route, route, SESSION } from '../route.js';

const BYTES = 'application/octet-stream';

export const fileRoute: Route = route({
  method: 'GET',
  // A name may hold a line break, which a dot would not match.
  path: `${SESSION}/files/:path{[^]+}`,
  role: 'operator',
  summary: "Get the bytes of a file in a session's workspace, or the listing of a folder.",
  query: z.strictObject({ at: z.preprocess(Number, At).optional() }),
  response: Listing,
  produces: [BYTES],
  async handle({ server, session, request, param, query }) {
    const row = await session.row();
    const { at = row.seq } = query;
    const path = param('path');
    const files = await filesAt(server.core, row, at);
    if (files.isFolder(path) && request.headers.get('accept') !== BYTES) return { at, files: files.listTimed(path) };
    // Code that a model wrote made this file, so a browser must save it and never show it as a page of this origin.
    return download(files.read(path), undefined, BYTES);
  },
});
