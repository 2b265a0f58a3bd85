import { a2aRoutes } from '../a2a/routes.js';
import { agUiRoute } from '../ag-ui/route.js';
import { chatRoutes } from '../chat/routes.js';
import { mcpRoutes } from '../mcp/route.js';
import type { Route } from '../route.js';
import { auditRoutes } from './audit.js';
import { consoleRoutes } from './console.js';
import { eventRoutes } from './events.js';
import { exportRoutes } from './export.js';
import { fileRoute } from './files.js';
import { meRoute } from './me.js';
import { oauthRoutes } from './oauth.js';
import { openApiRoutes } from './openapi.js';
import { operationRoutes } from './operations.js';
import { probeRoutes } from './probes.js';
import { settledRoute } from './settled.js';
import { slackRoute } from './slack.js';

/** The route table: one route for each operation, and then the streams and other protocols, which are written by hand. */
export const ROUTES: readonly Route[] = [
  ...operationRoutes,
  settledRoute,
  ...eventRoutes,
  ...exportRoutes,
  fileRoute,
  ...auditRoutes,
  meRoute,
  ...chatRoutes,
  agUiRoute,
  ...a2aRoutes,
  ...mcpRoutes,
  ...oauthRoutes,
  slackRoute,
  ...probeRoutes,
  ...openApiRoutes,
  ...consoleRoutes,
];
