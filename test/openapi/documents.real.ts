// Calls every operation of real OpenAPI documents against a loopback server, and prints what could not be used.
// PERDURE_OPENAPI_DOCUMENTS names a folder that has a folder of JSON or YAML documents for each API.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Tool, ToolCall } from 'perdure';
import { openApiTools } from 'perdure/toolkits';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import type { Json } from '../../src/kernel/json.js';
import { checkAsMeant } from '../../src/tool/repair.js';
import { loopback, type Seen } from '../support/loopback.js';
import { toolsOf } from '../toolkits/calls.js';
import { examplesOf, follow, type Loose, sampleOf } from './samples.js';

type Server = Awaited<ReturnType<typeof loopback>>;
type Operation = { method: string; path: string; route: string; parameters: Loose[]; content: Loose };
/** `values` has one value for each of the operation's parameters. */
type Attempt = { values: unknown[]; body: unknown };
type Failure = { cause: string; detail: string };

const METHODS = ['get', 'put', 'post', 'delete', 'options', 'head', 'patch', 'query'];
const IGNORED_HEADERS = /^(accept|content-type|authorization|idempotency-key)$/i;
const SHOWN = Number(process.env.PERDURE_OPENAPI_SHOWN ?? 5);

const folder = process.env.PERDURE_OPENAPI_DOCUMENTS;
if (!folder) throw new Error('Set PERDURE_OPENAPI_DOCUMENTS to a folder that has a folder of documents for each API.');

test.for(readdirSync(folder))('every operation of %s can be called', async (api) => {
  const server = await loopback();
  const unusable: Failure[] = [];
  const partly: Failure[] = [];
  const versions = new Set<string>();
  const count = { documents: 0, operations: 0, calls: 0 };
  for (const name of readdirSync(join(folder, api))) {
    const spec = join(folder, api, name);
    const text = readFileSync(spec, 'utf8');
    const document = name.endsWith('.json') ? JSON.parse(text) : parse(text, { maxAliasCount: -1 });
    const operations = operationsOf(document);
    if (operations.length === 0) continue;
    versions.add(document.info?.version);
    count.documents++;
    count.operations += operations.length;
    const tools = await load(spec, operations, server).catch((error: Error) => error);
    for (const [index, operation] of operations.entries()) {
      const located = ({ cause, detail }: Failure) => ({ cause, detail: `${name} ${operation.route}: ${detail}` });
      const tool = tools instanceof Error ? undefined : tools[`operation${index}`];
      if (!tool) {
        const cause = tools instanceof Error ? 'the document was refused' : 'the operation was left out';
        unusable.push(located({ cause, detail: tools instanceof Error ? tools.message : 'see the warning' }));
        continue;
      }
      const failures: (Failure | undefined)[] = [];
      for (const attempt of attemptsFor(document, operation))
        failures.push(await tried(tool, operation, attempt, server));
      count.calls += failures.length;
      const first = failures.find(Boolean);
      if (first) (failures.every(Boolean) ? unusable : partly).push(located(first));
    }
  }
  const lines = [
    `${api} ${[...versions].join(', ')}: ${count.documents} documents, ${count.operations} operations, ${count.calls} calls`,
    ...report('operations could not be used', unusable),
    ...report('others failed with some of their arguments', partly),
  ];
  console.log(lines.join('\n'));
  expect(count.operations).toBeGreaterThan(0);
  expect(unusable.length).toBe(0);
});

function operationsOf(document: Loose): Operation[] {
  return Object.entries<Loose>(document.paths ?? {}).flatMap(([path, item]) =>
    METHODS.filter((verb) => item[verb]).map((verb) => {
      const given = [...(item.parameters ?? []), ...(item[verb].parameters ?? [])].map((each) =>
        follow(document, each),
      );
      const distinct = new Map(given.map((each) => [`${each.in} ${each.name}`, each]));
      const parameters = [...distinct.values()].filter(
        (each) => each.in !== 'header' || !IGNORED_HEADERS.test(each.name),
      );
      const method = verb.toUpperCase();
      const { content = {} } = follow(document, item[verb].requestBody);
      return { method, path, route: `${method} ${path}`, parameters, content };
    }),
  );
}

/** `baseUrl` replaces every server that a document names, so no call leaves this machine. */
async function load(spec: string, operations: Operation[], server: Server): Promise<Record<string, Tool>> {
  const overrides = Object.fromEntries(operations.map(({ route }, index) => [route, { name: `operation${index}` }]));
  return toolsOf(openApiTools({ spec, baseUrl: server.url, overrides }));
}

/** The first is made from the schemas alone, with every parameter. The others take the examples in turn. */
function attemptsFor(document: Loose, { parameters, content }: Operation): Attempt[] {
  const types = Object.keys(content);
  const type = types.find((each) => each === 'application/json') ?? types[0];
  const media = content[type];
  const made = {
    values: parameters.map((each) => sampleOf(document, each.schema ?? Object.values<Loose>(each.content)[0].schema)),
    body: media && sampleOf(document, /json|form|\*|yaml/.test(type) ? media.schema : {}),
  };
  const bodies = media ? examplesOf(document, media) : [];
  const values = parameters.map((each) => examplesOf(document, each));
  const length = Math.max(...[bodies, ...values].map((each) => each.length));
  const fromExamples = Array.from({ length }, (_, turn) => ({
    values: values.map((examples, index) => examples[turn] ?? made.values[index]),
    body: bodies[turn] ?? made.body,
  }));
  return [made, ...fromExamples];
}

async function tried(tool: Tool, operation: Operation, attempt: Attempt, server: Server): Promise<Failure | undefined> {
  const args: Record<string, unknown> = attempt.body === undefined ? {} : { body: attempt.body };
  const letters = (name: string) => name.replace(/[^a-z\d]/gi, '');
  const offered = Object.keys(tool.schema.json.properties ?? {});
  const names: string[] = [];
  for (const [index, { name, in: place }] of operation.parameters.entries()) {
    const spelling = new RegExp(`^(${place})?${letters(name)}\\d?$`);
    const free = offered.filter((each) => !(each in args));
    const argument = free.includes(name) ? name : free.find((each) => spelling.test(letters(each)));
    if (!argument) return { cause: 'a parameter has no argument', detail: name };
    args[argument] = attempt.values[index];
    names.push(argument);
  }
  // As for an agent's call, a value such as "true" is read as the type that the schema asks for.
  const { outcome } = await checkAsMeant(args as Json, tool.schema.json, tool.schema.check, (each) => 'value' in each);
  if ('problem' in outcome) return { cause: causeOf(outcome.problem), detail: outcome.problem };
  const checked: Loose = outcome.value;
  try {
    await tool.execute(checked, { idempotencyKey: 'key', signal: new AbortController().signal } as ToolCall);
  } catch (error) {
    return { cause: 'the call threw', detail: String(error) };
  }
  const sent = {
    values: names.map((name) => checked[name]),
    body: attempt.body === undefined ? undefined : checked.body,
  };
  const lost = lostOnTheWay(operation, sent, server.seen.splice(0)[0]);
  return lost ? { cause: 'a value did not arrive', detail: lost } : undefined;
}

function causeOf(problem: string): string {
  const causes: [RegExp, string][] = [
    [/exactly one subschema \(([2-9]|\d\d+) matches/, 'fits several forms of a oneOf'],
    [/match format/, 'format'],
    [/subschema/, 'fits no form of a union'],
    [/required property/, 'a required field is missing'],
    [/Instance type/, 'wrong type'],
    [/match pattern|too (short|long)/, 'pattern or length'],
    [/does not match any of/, 'not in the enum'],
    [/additional properties/, 'unknown field'],
  ];
  return `refused by the schema: ${causes.find(([sign]) => sign.test(problem))?.[1] ?? 'other'}`;
}

/** What the server should have got and did not. */
function lostOnTheWay(
  { method, path, parameters }: Operation,
  { values, body }: Attempt,
  seen: Seen,
): string | undefined {
  const url = new URL(seen.url, 'http://loopback');
  const pathValue = (_: string, name: string) =>
    String(values[parameters.findIndex((each) => each.in === 'path' && each.name === name)]);
  const expected = path.replace(/[?#].*/, '').replace(/\{([^{}]+)\}/g, pathValue);
  if (seen.method !== method || decodeURIComponent(url.pathname) !== expected) return `the path ${expected}`;
  for (const [index, { name, in: place }] of parameters.entries()) {
    const value = values[index];
    if (place === 'header' && seen.headers[name.toLowerCase()] === undefined) return `the header ${name}`;
    if (place === 'query' && typeof value !== 'object' && url.searchParams.get(name) !== String(value)) return name;
    if (place === 'query' && Array.isArray(value) && value.length > 0 && !hasField(url.searchParams, name)) return name;
  }
  const type = seen.headers['content-type'] ?? '';
  if (body === undefined) return undefined;
  if (type.includes('json-patch') && !Array.isArray(body)) return 'the body, which is no JSON Patch';
  if (type.includes('json')) return isDeepStrictEqual(JSON.parse(seen.body), body) ? undefined : 'the body';
  if (!type.includes('form')) return seen.body === body ? undefined : 'the body';
  const fields = Object.entries(body as object).filter(([, value]) => value !== null && !isDeepStrictEqual(value, {}));
  const arrived = (name: string) =>
    type.startsWith('multipart/')
      ? seen.body.includes(`name="${name}"`)
      : hasField(new URLSearchParams(seen.body), name);
  const holdsNothing = (value: unknown): boolean =>
    typeof value === 'object' &&
    value !== null &&
    !isDeepStrictEqual(value, []) &&
    Object.values(value).every(holdsNothing);
  return fields.find(([name, value]) => !arrived(name) && !holdsNothing(value))?.[0];
}

function hasField(form: URLSearchParams, name: string): boolean {
  return [...form.keys()].some((key) => key === name || key.startsWith(`${name}[`));
}

function report(title: string, failures: Failure[]): string[] {
  const causes = [...new Set(failures.map(({ cause }) => cause))].sort();
  const lines = causes.flatMap((cause) => {
    const details = failures
      .filter((each) => each.cause === cause)
      .map(({ detail }) => `      ${detail.slice(0, 400)}`);
    return [`    ${details.length} ${cause}`, ...details.slice(0, SHOWN)];
  });
  return [`  ${failures.length} ${title}`, ...lines];
}
