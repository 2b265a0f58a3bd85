import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { type Event, isEvent } from 'perdure';
import { isEvent as isClientEvent } from 'perdure/client';
import { expect, onTestFinished, test } from 'vitest';
import { readFixture } from '../releases/record.js';
import { variedEvents } from './sessions.js';

const at = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

/** What the compiler says of a program, which sits inside the package so that it gets the built types by name. */
function compile(program: string, ...flags: string[]) {
  mkdirSync(at('.cache'), { recursive: true });
  const folder = mkdtempSync(at('.cache/events-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const compilerOptions = { module: 'nodenext', strict: true, skipLibCheck: true, noEmit: true, types: ['node'] };
  writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify({ compilerOptions }));
  writeFileSync(join(folder, 'program.ts'), program);
  const args = [at('node_modules/typescript/bin/tsc'), '-p', folder, ...flags];
  const { status, stdout } = spawnSync(process.execPath, args, { encoding: 'utf8' });
  return { status, stdout };
}

const CLEAN = { status: 0, stdout: '' };

/** Each event must be a `KnownEvent`, in its type and in its data. The type parameter lets undeclared fields pass. */
function compileAsKnown(events: readonly Event[]) {
  const lines = new Set(events.map(({ type, data }) => `known(${JSON.stringify({ type, data, seq: 1, time: 0 })});`));
  const head = `import type { KnownEvent } from 'perdure';\ndeclare function known<E extends KnownEvent>(event: E): void;`;
  return compile([head, ...lines].join('\n'));
}

const typesOf = (events: readonly Event[]) => [...new Set(events.map(({ type }) => type))];

test('isEvent tells an event by its type, from the root and from the client', () => {
  const event: Event = { seq: 1, time: 0, type: 'turn.resumed', data: {} };
  expect([isEvent(event, 'turn.resumed'), isClientEvent(event, 'turn.resumed')]).toEqual([true, true]);
  expect([isEvent(event, 'turn.ended'), isClientEvent(event, 'turn.ended')]).toEqual([false, false]);
});

test('isEvent narrows an Event, which itself stays open', () => {
  expect(compile(`export * from '../../test/conversation/narrowing.js';`)).toEqual(CLEAN);
});

test('every event of varied sessions is a KnownEvent', async () => {
  const events = await variedEvents();
  const rare = [
    ...['call.completed', 'child.completed', 'context.trimmed', 'guardrail.completed', 'listing.completed'],
    ...['message.dropped', 'model.failed', 'patch.completed', 'plan.completed', 'request.closed', 'screening.started'],
    ...['send.completed', 'session.forked', 'session.imported', 'step.failed', 'step.late', 'turn.compensating'],
    ...['turn.kept', 'turn.retried'],
  ];
  expect(typesOf(events)).toEqual(expect.arrayContaining(rare));
  expect(compileAsKnown(events)).toEqual(CLEAN);
});

test.each(readdirSync(at('test/releases')).filter((name) => /^\d/.test(name)))(
  'every event that %s stored is a KnownEvent',
  (version) => {
    const events = (['sqlite', 'postgres'] as const)
      .flatMap((kind) => Object.values(readFixture(version, kind).recorded.sessions))
      .flatMap((session) => session.events);
    expect(typesOf(events)).toEqual(expect.arrayContaining(['task.ended', 'slot.taken', 'tool.failed']));
    expect(compileAsKnown(events)).toEqual(CLEAN);
  },
);

test('an unknown type, or data of the wrong shape, is no KnownEvent', () => {
  const { stdout } = compileAsKnown([
    { seq: 1, time: 0, type: 'turn.finished', data: {} },
    { seq: 2, time: 0, type: 'slot.due', data: { slot: 'noon' } },
  ]);
  expect(stdout.match(/program\.ts\(\d+/g)).toEqual(['program.ts(3', 'program.ts(4']);
});

test('every constructor of an event is in an events.ts, and makes a known type', async () => {
  const declaring = readdirSync(at('src'), { recursive: true, encoding: 'utf8' }).filter(
    (file) => file.endsWith('.ts') && /\beventType(sOf)?[<(]/.test(readFileSync(at(`src/${file}`), 'utf8')),
  );
  expect(declaring.filter((file) => !/\bevents\.ts$/.test(file))).toEqual([]);
  const modules = await Promise.all(declaring.map((file) => import(at(`src/${file}`))));
  // biome-ignore lint/suspicious/noExplicitAny: a constructor is found by its `is`
  const constructors = modules.flatMap<any>(Object.values).filter((value) => typeof value.is === 'function');
  const types = constructors.map((make) => make({}).type);
  expect(types).toEqual(expect.arrayContaining(['turn.started', 'graph.node']));
  expect(types).toEqual([...new Set(types)]);
  const program = `import type { KnownEvent } from 'perdure';\n${JSON.stringify(types)} satisfies KnownEvent['type'][];`;
  expect(compile(program)).toEqual(CLEAN);
});

test("the types of the root and the client need no optional peer's", () => {
  const { peerDependencies } = JSON.parse(readFileSync(at('package.json'), 'utf8'));
  const { stdout } = compile(`export * from 'perdure';\nexport * as client from 'perdure/client';`, '--listFilesOnly');
  expect(stdout).toContain('harness/events.d.ts');
  expect(Object.keys(peerDependencies).filter((name) => stdout.includes(`node_modules/${name}/`))).toEqual([]);
});

test("the client's types do not bring in the root's", () => {
  const { stdout } = compile(`export * from 'perdure/client';`, '--listFilesOnly');
  expect(stdout).toContain('dist/tool/events.d.ts');
  expect(stdout).not.toContain(at('dist/index.d.ts'));
});
