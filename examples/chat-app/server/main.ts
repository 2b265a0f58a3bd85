import { serve } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { Hono } from 'hono';
import { csrf } from 'hono/csrf';
import { secureHeaders } from 'hono/secure-headers';
import { createRuntime } from 'perdure';
import { createApp } from 'perdure/server';
import { support } from './agent.js';
import { ordersOf } from './orders.js';
import { customerOf, STAFF_CODE, signIn } from './sign-in.js';
import { staffRoutes } from './staff.js';

const runtime = await createRuntime({ agents: [support], context: ({ user }) => ({ orders: ordersOf(user) }) });

// Every caller of this API has the role `user`, and so reaches only its own chats.
const agents = createApp(runtime, {
  basePath: '/agents',
  log: { level: 'warn' },
  async authenticate(request) {
    const name = await customerOf(request);
    return name ? { tenant: 'default', role: 'user', name } : undefined;
  },
});

const app = new Hono()
  .all('/agents/v1/*', ({ req }) => agents.fetch(req.raw))
  .use(csrf(), secureHeaders())
  .route('/', signIn)
  .route('/staff/approvals', staffRoutes(runtime))
  .use(serveStatic({ root: 'dist' }));

const server = serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.PORT || 3000) }, ({ port }) =>
  console.log(`Customers: http://127.0.0.1:${port}/\nStaff:     http://127.0.0.1:${port}/staff/ (code ${STAFF_CODE})`),
);

for (const signal of ['SIGINT', 'SIGTERM'])
  process.once(signal, async () => {
    agents.drain();
    server.close();
    await runtime.close();
    process.exit();
  });
