import { a2aRoutes } from '../a2a/routes.js';
import { mcpRoutes } from '../mcp/route.js';
import type { Route } from '../route.js';
import { agentRoutes } from './agents.js';
import { auditRoutes } from './audit.js';
import { boardRoutes } from './boards.js';
import { budgetRoutes } from './budgets.js';
import { consoleRoutes } from './console.js';
import { dataRoutes } from './data.js';
import { evalRoutes } from './evals.js';
import { eventRoutes } from './events.js';
import { familyRoutes } from './family.js';
import { forkRoutes } from './forks.js';
import { inboxRoutes } from './inbox.js';
import { keyRoutes } from './keys.js';
import { memoryRoutes } from './memory.js';
import { openApiRoutes } from './openapi.js';
import { probeRoutes } from './probes.js';
import { promptRoutes } from './prompts.js';
import { scheduleRoutes } from './schedules.js';
import { sessionRoutes } from './sessions.js';
import { spendRoutes } from './spend.js';
import { switchRoutes } from './switches.js';
import { traceRoutes } from './traces.js';

/** The route table. A feature is one file in this folder, and one line here. */
export const ROUTES: readonly Route[] = [
  ...sessionRoutes,
  ...eventRoutes,
  ...inboxRoutes,
  ...forkRoutes,
  ...familyRoutes,
  ...traceRoutes,
  ...promptRoutes,
  ...dataRoutes,
  ...boardRoutes,
  ...scheduleRoutes,
  ...agentRoutes,
  ...memoryRoutes,
  ...keyRoutes,
  ...budgetRoutes,
  ...spendRoutes,
  ...switchRoutes,
  ...auditRoutes,
  ...evalRoutes,
  ...a2aRoutes,
  ...mcpRoutes,
  ...probeRoutes,
  ...openApiRoutes,
  ...consoleRoutes,
];
