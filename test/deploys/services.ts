import { mcpTools, openApiTools } from 'perdure/toolkits';
import { said, unrulyServer } from '../mcp/rig.js';
import { flaky } from '../support/flaky.js';
import { loopback, sendJson } from '../support/loopback.js';

/** Services with one tool, `refund`, behind a proxy that can fail. Each `kit()` is a new process's toolkit. */
export const SERVICES = {
  async MCP() {
    const server = await unrulyServer([{ name: 'refund' }], ({ reply }) => reply(said('Refunded')));
    const proxy = await flaky(server.url);
    const kit = () => mcpTools({ shop: { url: `${proxy.url}/mcp`, approval: true } });
    return { proxy, kit, refunds: () => server.calls.length };
  },
  async OpenAPI() {
    const document = { openapi: '3.1.0', paths: { '/refunds': { post: { operationId: 'refund' } } } };
    const server = await loopback(({ method }, response) => sendJson(response, method === 'GET' ? document : {}));
    const proxy = await flaky(server.url);
    const kit = () => openApiTools({ spec: `${proxy.url}/openapi.json`, approval: true });
    return { proxy, kit, refunds: () => server.seen.filter(({ method }) => method === 'POST').length };
  },
};
