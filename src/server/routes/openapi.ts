import { z } from 'zod';
import { openApi } from '../openapi.js';
import { publicRoute, type Route, type Server } from '../route.js';

const documents = new WeakMap<Server, object>();

export const openApiRoutes: Route[] = [
  publicRoute({
    method: 'GET',
    path: '/openapi.json',
    summary: 'This API, as OpenAPI 3.1.',
    response: z.looseObject({ openapi: z.string() }),
    handle({ server }) {
      if (!documents.has(server)) documents.set(server, openApi(server));
      return Response.json(documents.get(server));
    },
  }),
];
