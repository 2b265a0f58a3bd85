// biome-ignore-all lint/suspicious/noTemplateCurlyInString: agent files write variables this way
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Validator } from '@cfworker/json-schema';
import { loadAgents } from 'perdure/files';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { blueprintOf } from '../../src/agent/setup.js';
import { agentFileJsonSchema } from '../../src/agent-files/schema.js';
import { project } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';
import { eventsOf, openRuntime } from '../support/runtime.js';

const MODEL = 'model: compat/m\n';
const RULES = `${MODEL}mcp:\n  shop:\n    command: shop\n    overrides:\n      refund:\n        `;
const fromRoot = (path: string) => join(import.meta.dirname, '../..', path);

/** Loads the first of the files. Errors name them without their temporary folder. */
async function load(files: Record<string, string | Uint8Array>, env = {}) {
  const { dir } = project(files);
  return loadAgents(join(dir, Object.keys(files)[0] ?? ''), { env }).catch((error) => {
    throw Object.assign(error, { message: error.message.replaceAll(`${dir}/`, '') });
  });
}

async function optionsOf(files: Record<string, string | Uint8Array>, env = {}) {
  return blueprintOf((await load(files, env)).agents[0]).options;
}

test.each([
  ['name: a\nmodle: compat/m', 'a.yaml:2: modle: unknown key. Did you mean "model"?'],
  ['name: a', 'a.yaml:1: model: this key is missing.'],
  [`${MODEL}limits:\n  step: 3`, 'a.yaml:3: limits.step: unknown key. Did you mean "steps"?'],
  [`${MODEL}limits:\n  steps: many`, 'a.yaml:3: limits.steps: expected a number, but found text.'],
  [`${MODEL}limits:\n  steps: 0.5`, 'a.yaml:3: limits.steps: expected a whole number, but found a fraction.'],
  [`${MODEL}rateLimit: {}`, /^a.yaml:2: rateLimit: unknown key. Put it under "model"/],
  [`${MODEL}atLimit: anser`, 'a.yaml:2: atLimit: expected "stop", or "answer". Did you mean "answer"?'],
  [`${MODEL}memory:\n  scop: team`, 'a.yaml:3: memory.scop: unknown key. Did you mean "scope"?'],
  [`${MODEL}toolkits:\n  files:\n    rot: .`, 'a.yaml:4: toolkits.files.rot: unknown key. Did you mean "root"?'],
  [`${MODEL}mcp:\n  x:\n    args: [a]`, 'a.yaml:3: mcp.x: The server: give it either a "command" or a "url".'],
  [`${RULES}spends: { refunds: {{cents}} }`, /^a.yaml:7: YAML reads "\{\{".*Put quotes around a template/],
  [`${RULES}once: {{order}}-refund`, /^a.yaml:7: .*Put quotes around a template/],
  [`${RULES}once: refund:{order}`, /^a.yaml:7: mcp.shop.overrides.refund.once: it names no argument/],
  [`${RULES}once: refund:\${order}`, /^a.yaml:7: .*order is not set. An argument of the call is written \{\{order\}\}/],
  [`${RULES}once: "refund:{{order"`, /^a.yaml:2: mcp: .*"overrides.refund.once" is not a valid Liquid template/],
  [`${RULES}spend: { refunds: 1 }`, 'a.yaml:7: mcp.shop.overrides.refund.spend: unknown key. Did you mean "spends"?'],
  [`${MODEL}agents:\n  - { agent: { name: b, model: compat/m }, approvals: 2 }`, /"approvals" needs "approval" too/],
  [
    `${MODEL}agents:\n  - name: b\n    model: compat/m\n    instrutions: Hi`,
    'a.yaml:5: agents[0].instrutions: unknown key. Did you mean "instructions"?',
  ],
  [
    `${MODEL}guardrails:\n  - redact: true\n  - on: input\n    patern: x`,
    'a.yaml:5: guardrails[1].patern: unknown key. Did you mean "pattern"?',
  ],
  [`${MODEL}guardrails:\n  - redact: true\n  - { on: input, pattern: "(" }`, /^a.yaml:4: guardrails\[1\]: /],
  [`${MODEL}name: alpha\nhandoffs: [alpah]`, 'a.yaml:3: handoffs[0]: no agent is named "alpah". Did you mean "alpha"?'],
  [`${MODEL}agents: [b.yaml]`, 'a.yaml:2: agents[0]: Cannot read b.yaml: there is no such file. Check the path.'],
  [`${MODEL}schedules:\n  - { name: s, cron: often }`, /^a.yaml:3: schedules\[0\]: /],
  ['name: a\nmodel: gpt-5', /^a.yaml:2: model: .*Did you mean "openai\/gpt-5"/],
  ['model: ${MODEL_NAM}', 'a.yaml:1: model: the variable MODEL_NAM is not set. Did you mean "MODEL_NAME"?'],
  ['model: ${MODEL_NAME:x}', /^a.yaml:1: model: a variable is written/],
  [`${MODEL}limits: { steps: \${STEPS} }`, /^a.yaml:2: .*put quotes around/],
  [`${MODEL}instructions: Rule: be brief`, /^a.yaml:2: .*put quotes around/],
  [`${MODEL}${MODEL}`, /^a.yaml:2: .*unique/],
  [`${MODEL}---\n${MODEL}`, /^a.yaml:2: a file holds one agent/],
  [`${MODEL}policy:\n  allow:\n    - *_read`, /^a.yaml:4: "\*_read" names no anchor/],
  [`${MODEL}agents: &all [*all]`, /^a.yaml:2: its aliases expand too far/],
  [`name:\u00a0a\n${MODEL}`, /^a.yaml:1: .*no-break space/],
  ['', /^a.yaml:1: an agent file holds keys and values/],
])('the mistake in %j is placed and explained', async (yaml, message) => {
  await expect(load({ 'a.yaml': yaml }, { MODEL_NAME: 'compat/m' })).rejects.toMatchObject({
    code: 'invalid_config',
    message: typeof message === 'string' ? message : expect.stringMatching(message),
  });
});

test('an alias bomb is refused', async () => {
  const levels = Array.from({ length: 12 }, (_, at) => `l${at + 1}: &l${at + 1} [${Array(9).fill(`*l${at}`)}]`);
  await expect(load({ 'a.yaml': ['l0: &l0 [x]', ...levels].join('\n') })).rejects.toThrow(/expand too far/);
});

test.each([
  ['a BOM', (text: string) => `\ufeff${text}`],
  ['CRLF', (text: string) => text.replaceAll('\n', '\r\n')],
  ['UTF-16', (text: string) => Buffer.from(`\ufeff${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['big-endian UTF-16', (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16()],
])('files saved with %s read like clean ones', async (_name, save) => {
  const expected = { name: 'a', model: 'compat/m', instructions: 'Café\n---\nbar' };
  expect(await optionsOf({ 'a.md': save(`---\n${MODEL}---\n\nCafé\n---\nbar\n`) })).toMatchObject(expected);
  expect(await optionsOf({ 'a.yml': save(`${MODEL}instructions: |-\n  Café\n  ---\n  bar\n`) })).toMatchObject(
    expected,
  );
});

test("a Markdown file's errors give its own line numbers", async () => {
  await expect(load({ 'a.md': `---\n${MODEL}note: true\n---\nHi` })).rejects.toThrow(/^a.md:3: note: .*"notes"/);
  await expect(load({ 'a.md': `---\n${MODEL}---\n\nHi \${WHO}` })).rejects.toThrow(/^a.md:5: instructions: .*WHO/);
  await expect(load({ 'a.md': `---\n${MODEL}instructions: A\n---\nB` })).rejects.toThrow(/already/);
  await expect(load({ 'a.md': '# Notes' })).rejects.toThrow(/between two lines of "---"/);
});

test('variables have defaults and escapes, fill numbers and flags, and stay text', async () => {
  const yaml = `${MODEL}instructions: \${A} \${B:-b} $\${C} $5\nreflect: \${ON}\nlimits:\n  steps: \${STEPS:-7}`;
  expect(await optionsOf({ 'a.yaml': yaml }, { A: 'x\nnotes: ${ON} $&', B: '', ON: 'true' })).toMatchObject({
    instructions: 'x\nnotes: ${ON} $& b ${C} $5',
    reflect: true,
    limits: { steps: 7 },
  });
});

test('credentials become secrets, and other values do not', async () => {
  const yaml = `model: { id: compat/m, apiKey: written-out }
mcp:
  a: { url: "http://127.0.0.1:1/\${ROUTE}", headers: { X-Sign: "v1 \${SIGN}", Accept: application/json } }
  b: { command: b, effects: { get_token: idempotent }, args: ["\${MY_TOKEN}", "postgres://me:\${PW}@db/x"], env: { ROOT: "\${ROUTE}", PIN_SECRET: 0070 } }`;
  const { secrets } = await load({ 'a.yaml': yaml }, { ROUTE: 'route', SIGN: 'sign', MY_TOKEN: 'token', PW: 'pw' });
  expect(secrets).toEqual(['written-out', 'sign', 'token', 'pw', '0070']);
});

test('sub-agents may not form a cycle, but handoffs may, and a file named twice is one agent', async () => {
  const pair = (key: string) => ({ 'a.yaml': `${MODEL}${key}: [x/b.yaml]`, 'x/b.yaml': `${MODEL}${key}: [../a.yaml]` });
  await expect(load(pair('agents'))).rejects.toThrow(/^x\/b.yaml:2: agents\[0\]: .*cycle: a → b → a/);
  expect(await optionsOf(pair('handoffs'))).toMatchObject({ handoffs: [{ name: 'b' }] });
  const { agents } = await load({ 'a.yaml': `${MODEL}agents: [b.yaml]\nhandoffs: [./b.yaml]`, 'b.yaml': MODEL });
  expect(agents[0].members?.[0]).toBe(agents[0].members?.[1]);
});

test('roles, a sub-agent, its toolkit, approvals, guardrails, a policy and an output schema all take effect', async () => {
  const provider = await mockProvider([
    { calls: [{ tool: 'reader', args: { input: 'Look' } }] },
    { calls: [{ tool: 'files_read', args: { path: 'fact.txt' } }] },
    'Read.',
    '{"days":21}',
  ]);
  const files = {
    'lead.yaml': `model: { role: main }
models:
  main: { id: compat/m, baseUrl: "\${URL}", apiKey: dummy-key }
agents: [{ agent: team/reader.md, approval: true }]
guardrails: [{ redact: [email] }]
output: { type: object, required: [days] }
schedules: [{ name: nightly, cron: 0 3 * * *, agent: reader }]`,
    'team/reader.md': `---
model: { role: main }
toolkits: { files: { root: shelf } }
policy: { allow: [files_read] }
---
Read the shelf.`,
    'team/shelf/fact.txt': 'Loans last 21 days.',
  };
  const loaded = await load(files, { URL: provider.url });
  expect(loaded.agents.map(({ kind, name }) => `${kind} ${name}`)).toEqual(['agent lead', 'schedule nightly']);
  const runtime = await openRuntime({ ...loaded, agents: loaded.agents.slice(0, 1) });
  const session = await runtime.start('lead', 'How long? Tell reader@example.com');
  const [request] = (await session.settled()).requests;
  await session.answer(request?.id ?? '', { decision: 'approve' });
  expect((await session.settled()).output).toEqual({ days: 21 });
  expect(provider.requests[1]?.body).toMatchObject({ tools: [{ function: { name: 'files_read' } }] });
  expect(JSON.stringify(provider.requests[2]?.body)).toMatch(/Read the shelf.*Loans last 21 days/);
  expect(JSON.stringify(await eventsOf(session))).not.toContain('reader@example.com');
});

test('the shipped JSON Schema is in step with the loader: if not, run `npm run schema`', () => {
  expect(JSON.parse(readFileSync(fromRoot('agent.schema.json'), 'utf8'))).toEqual(agentFileJsonSchema());
});

test("the loader and the JSON Schema accept the manual's examples, and the schema refuses mistakes", async () => {
  const validator = new Validator(JSON.parse(readFileSync(fromRoot('agent.schema.json'), 'utf8')), '7');
  const manual = ['agent-files', 'mcp'].map((page) => readFileSync(fromRoot(`docs/${page}.md`), 'utf8')).join('');
  const examples = [...manual.matchAll(/^```yaml\n(.*?)^```/gms)].map(([, yaml = '']) => yaml);
  expect(examples.length).toBeGreaterThan(4);
  for (const example of [...examples, readFileSync(fromRoot('examples/librarian/agent.yaml'), 'utf8')]) {
    const yaml = /^model:/m.test(example) ? example : MODEL + example;
    expect(validator.validate(parse(yaml)).errors).toEqual([]);
    const env = { PERDURE_MODEL: 'compat/m', CRM_TOKEN: 'dummy', SLACK_BOT_TOKEN: 'dummy' };
    await load({ 'a.yaml': yaml, 'researcher.md': `---\n${MODEL}---`, 'refunds.yaml': MODEL, 'docs/a.txt': '' }, env);
  }
  for (const wrong of [
    { limits: { step: 1 } },
    { limits: { steps: 'many' } },
    { toolkits: { files: {} } },
    { model: undefined },
  ])
    expect(validator.validate(JSON.parse(JSON.stringify({ model: 'compat/m', ...wrong }))).valid).toBe(false);
});
