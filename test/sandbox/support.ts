import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer, type RequestListener } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { onTestFinished, type TestContext } from 'vitest';
import type { Sandbox, SandboxBackend } from '../../src/sandbox/backend.js';
import { type SandboxSpecOptions, sandboxSpec } from '../../src/sandbox/spec.js';
import { need } from '../support/needs.js';

const problems = new WeakMap<SandboxBackend, Promise<string | undefined>>();

/** Skips the test unless the back end can start a sandbox here. */
export async function needBackend(context: Pick<TestContext, 'skip'>, backend: SandboxBackend) {
  const attempt = async () => (await backend.create(sandboxSpec())).destroy();
  if (!problems.has(backend))
    problems.set(
      backend,
      attempt().then(() => undefined, String),
    );
  const problem = await problems.get(backend);
  need(context, !problem, `${problem}`);
}

/** A sandbox that is destroyed when the test ends. */
export async function sandboxFor(context: TestContext, backend: SandboxBackend, options?: SandboxSpecOptions) {
  await needBackend(context, backend);
  const sandbox = await backend.create(sandboxSpec(options)).catch((error) => {
    need(context, error.code !== 'missing_package', error.message);
    throw error;
  });
  onTestFinished(() => sandbox.destroy());
  return sandbox;
}

export const shell = (sandbox: Sandbox, source: string) => sandbox.run({ language: 'shell', source });
export const python = (sandbox: Sandbox, source: string) => sandbox.run({ language: 'python', source });
export const javascript = (sandbox: Sandbox, source: string) => sandbox.run({ language: 'javascript', source });

/** A folder that any user may read, so that only a sandbox's walls keep it out. */
export function openDir() {
  const path = mkdtempSync(join(tmpdir(), 'perdure-open-'));
  chmodSync(path, 0o755);
  onTestFinished(() => rmSync(path, { recursive: true, force: true }));
  return path;
}

/** A server on loopback, which counts who connects. */
export async function listener(answer: RequestListener = (_request, response) => response.end('reached')) {
  const server = createServer(answer);
  const seen = { connections: 0 };
  server.on('connection', () => seen.connections++);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  return { port, host: `127.0.0.1:${port}`, seen };
}
