import { download, JSON_LINES } from '../download.js';
import { type Route, route, SESSION } from '../route.js';

export const exportRoutes: Route[] = [
  route({
    method: 'GET',
    path: `${SESSION}/export`,
    role: 'operator',
    summary: 'Export a session with its children and history, as JSON Lines.',
    produces: [JSON_LINES],
    handle: ({ tenant, session }) => download(tenant.export([session.id]), 'sessions.jsonl'),
  }),
  route({
    method: 'GET',
    path: '/v1/export',
    role: 'admin',
    summary: "Export all of the tenant's sessions, as JSON Lines.",
    produces: [JSON_LINES],
    handle: ({ tenant }) => download(tenant.export(), 'sessions.jsonl'),
  }),
];
