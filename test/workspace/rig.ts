import { hash } from 'node:crypto';
import { chmodSync, lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type AgentOptions, agent, type Runtime, type Session } from 'perdure';
import { bubblewrap, type SandboxToolsOptions, sandboxTools } from 'perdure/sandbox';
import { scriptedModel } from 'perdure/testing';
import type { TestContext } from 'vitest';
import { needBackend } from '../sandbox/support.js';
import { tempDir } from '../support/stores.js';

export const LIMITS = { bytes: 2 ** 30, files: 100_000 };

const backend = bubblewrap();

export const needBubblewrap = (context: TestContext) => needBackend(context, backend);

/** Makes the calls that its input lists, all in one step, and answers with their results. */
export function puppet(options: SandboxToolsOptions = {}, more: Partial<AgentOptions> = {}) {
  const model = scriptedModel(({ input, results, messages }) =>
    messages.at(-1)?.role === 'tool' ? JSON.stringify(results) : { calls: JSON.parse(input) },
  );
  return agent({ name: 'puppet', model, drift: false, tools: sandboxTools({ warm: 0, ...options }), ...more });
}

export const sh = (command: string) => ({ tool: 'shell', args: { command } });
export const write = (path: string, content: string) => ({ tool: 'write_file', args: { path, content } });
export const read = (path: string) => ({ tool: 'read_file', args: { path } });

export async function resultsOf(session: Session): Promise<string[]> {
  const state = await session.settled();
  if (state.status !== 'completed') throw new Error(`It is ${state.status}: ${JSON.stringify(state)}`);
  return JSON.parse(String(state.output));
}

/** One turn of a session, which is started if it is new. */
export async function turn(runtime: Pick<Runtime, 'start' | 'session'>, id: string, ...calls: object[]) {
  const session = runtime.session(id);
  if (await session.state().catch(() => undefined)) await session.send(JSON.stringify(calls));
  else await runtime.start('puppet', JSON.stringify(calls), { id });
  return resultsOf(session);
}

export function folderWith(files: Record<string, string | Buffer>) {
  const dir = tempDir();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(dir, name)), { recursive: true });
    writeFileSync(join(dir, name), content);
    chmodSync(join(dir, name), 0o644);
  }
  return dir;
}

/** All that a folder holds, by path in bytes. It follows no link. */
export function contentsOf(dir: string, above = '') {
  const at = (path: string) => Buffer.from(`${dir}/${path}`, 'latin1');
  const found: Record<string, string> = {};
  for (const name of readdirSync(at(above), 'latin1')) {
    const path = above + name;
    const stats = lstatSync(at(path));
    const mode = (stats.mode & 0o7777).toString(8);
    if (stats.isSymbolicLink()) found[path] = `-> ${readlinkSync(at(path), 'latin1')}`;
    else if (stats.isDirectory()) Object.assign(found, { [path]: `${mode}/` }, contentsOf(dir, `${path}/`));
    else if (!stats.isFile()) found[path] = 'special';
    else found[path] = `${mode} ${stats.size > 1000 ? hash('sha256', readFileSync(at(path))) : readFileSync(at(path))}`;
  }
  return found;
}

export async function storedOf({ core }: Runtime) {
  const query =
    'select count(*) as pieces, coalesce(sum(length(data) + length(refs)), 0) as bytes from perdure.contents';
  const [row] = await core.store.database.all<{ pieces: number; bytes: number }>(query);
  return row;
}
