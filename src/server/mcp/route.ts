import { z } from 'zod';
import { type Route, route } from '../route.js';

export const mcpRoutes: Route[] = [
  route({
    method: 'POST',
    path: '/mcp',
    role: 'viewer',
    users: true,
    summary: "The Model Context Protocol over streamable HTTP. The caller's role decides which tools it has.",
    // One message, not a batch, which would pass the rate limit as one request.
    body: z.looseObject({ jsonrpc: z.literal('2.0') }),
    produces: ['text/event-stream'],
    async handle({ request, body, server, tenant, caller }) {
      const [{ createMcpHandler }, { mcpServer }] = await Promise.all([
        import('@modelcontextprotocol/server'),
        import('./server.js'),
      ]);
      const { core, streams, mcpAnswers: answers } = server;
      const peer = { core, tenant, caller, answers, hold: () => streams.hold(caller, request) };
      // Nothing is kept between requests, so any server can take the next. The tools never change, so a
      // subscription would only be a stream outside the tenant's limit.
      const handler = createMcpHandler(() => mcpServer(peer), {
        keepAliveMs: streams.heartbeatMs,
        maxSubscriptions: 0,
      });
      return handler.fetch(request, { parsedBody: body });
    },
  }),
];
