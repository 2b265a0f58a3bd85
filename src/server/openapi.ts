import { z } from 'zod';
import { manifest } from '../kernel/package.js';
import { Problem } from './problem.js';
import type { Route, Server } from './route.js';

const PARAMETER = /:(\w+)(\{[^}]*\})?/g;

/** The OpenAPI 3.1 document of a route table. */
export function openApi({ routes, basePath }: Server): object {
  const { version } = manifest();
  const paths: Record<string, object> = {};
  for (const route of routes) {
    const path = route.path.replace(PARAMETER, '{$1}');
    paths[path] = { ...paths[path], [route.method.toLowerCase()]: operation(route) };
  }
  return {
    openapi: '3.1.0',
    info: { title: 'Perdure', version },
    servers: [{ url: basePath || '/' }],
    paths,
    components: {
      securitySchemes: { bearer: { type: 'http', scheme: 'bearer', description: 'An API key or a JWT.' } },
      schemas: { Problem: jsonSchema(Problem) },
    },
  };
}

function operation(route: Route): object {
  const { method, path, summary, role, body, response, status = 200, produces = [] } = route;
  const words = path
    .replace(PARAMETER, 'by-$1')
    .replace(/(.)\/$/, '$1/slash')
    .match(/[a-z]+\d*/gi) ?? ['root'];
  const content = Object.fromEntries(produces.map((type) => [type, { schema: { type: 'string' } }]));
  const problem = { 'application/problem+json': { schema: { $ref: '#/components/schemas/Problem' } } };
  return {
    operationId: [method.toLowerCase(), ...words.filter((word) => word !== 'v1')].join('_'),
    summary,
    security: role === 'public' ? [] : [{ bearer: [role] }],
    'x-role-user': route.users,
    parameters: parameters(route),
    requestBody: body && { required: !body.safeParse({}).success, content: asJson(body) },
    responses: {
      [status]: { description: 'Success.', content: { ...(response && asJson(response)), ...content } },
      default: { description: 'An error, with a stable `code`.', content: problem },
    },
  };
}

function parameters({ path, query }: Route): object[] {
  const { properties = {}, required = [] } = query ? jsonSchema(query) : {};
  return [
    ...[...path.matchAll(PARAMETER)].map(([, name]) => ({
      name,
      in: 'path',
      required: true,
      schema: { type: 'string' },
    })),
    ...Object.entries(properties).map(([name, schema]) => ({
      name,
      in: 'query',
      required: required.includes(name),
      schema,
    })),
  ];
}

function asJson(schema: z.ZodType): object {
  return { 'application/json': { schema: jsonSchema(schema) } };
}

function jsonSchema(schema: z.ZodType): z.core.JSONSchema.JSONSchema {
  const { $schema: _dialect, ...rest } = z.toJSONSchema(schema, { io: 'input', unrepresentable: 'any' });
  return rest;
}
