// Runs test/live against a real model: the server at PERDURE_LIVE_URL, or else a llama.cpp that is set up in .cache/.
import { execFileSync, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, openSync } from 'node:fs';
import { createServer } from 'node:net';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

const REPOSITORY = 'HuggingFaceTB/SmolLM2-135M-Instruct';
const CONTEXT_TOKENS = 1024;
const root = resolve(import.meta.dirname, '..');
const cache = join(root, '.cache/live');

function run(command, ...args) {
  try {
    execFileSync(command, args, { stdio: 'inherit', env: { ...process.env, HF_HUB_DISABLE_TELEMETRY: '1' } });
  } catch (error) {
    if (error.code !== 'ENOENT') throw error;
    throw new Error(`"${command}" is not installed. Install it, or name a server with PERDURE_LIVE_URL.`);
  }
}

function installServer() {
  const server = join(cache, 'llama/bin/llama-server');
  const build = process.platform === 'linux' ? 'llama.cpp=*=cpu*' : 'llama.cpp';
  if (!existsSync(server)) run('micromamba', 'create', '-qy', '-p', join(cache, 'llama'), '-c', 'conda-forge', build);
  return server;
}

function installModel() {
  const model = join(cache, 'model.gguf');
  if (existsSync(model)) return model;
  const python = join(cache, 'python/bin/python');
  run('python3', '-m', 'venv', join(cache, 'python'));
  run(python, '-m', 'pip', 'install', '-q', '--no-compile', 'gguf', 'huggingface_hub', 'ml_dtypes', 'safetensors');
  run(python, join(root, 'test/live/convert.py'), REPOSITORY, model);
  return model;
}

async function freePort() {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address();
  await once(probe.close(), 'close');
  return port;
}

async function startServer() {
  mkdirSync(cache, { recursive: true });
  const [program, model, port] = [installServer(), installModel(), await freePort()];
  const logFile = join(cache, 'server.log');
  const log = openSync(logFile, 'w');
  const flags = {
    '--model': model,
    '--chat-template-file': join(root, 'test/live/chat-template.jinja'),
    '--host': '127.0.0.1',
    '--port': port,
    '--ctx-size': CONTEXT_TOKENS,
    '--threads': 1,
    '--parallel': 1,
  };
  const server = spawn(program, ['--jinja', ...Object.entries(flags).flat()], { stdio: ['ignore', log, log] });
  server.unref();
  process.on('exit', () => server.kill());
  const url = `http://127.0.0.1:${port}/v1`;
  for (let tries = 0; tries < 600 && server.exitCode === null; tries++) {
    if ((await fetch(`${url}/health`).catch(() => undefined))?.ok)
      return { PERDURE_LIVE_URL: url, PERDURE_LIVE_MODEL: REPOSITORY, PERDURE_LIVE_CONTEXT: String(CONTEXT_TOKENS) };
    await sleep(200);
  }
  throw new Error(`llama.cpp did not start. See ${logFile}.`);
}

try {
  const env = { ...process.env, ...(process.env.PERDURE_LIVE_URL ? {} : await startServer()) };
  console.log(`Testing with ${env.PERDURE_LIVE_MODEL ?? 'the default model'} at ${env.PERDURE_LIVE_URL}`);
  const vitest = [join(root, 'node_modules/vitest/vitest.mjs'), 'run', '--config', 'test/live/vitest.config.ts'];
  const { status } = spawnSync(process.execPath, [...vitest, ...process.argv.slice(2)], {
    cwd: root,
    env,
    stdio: 'inherit',
  });
  process.exitCode = status ?? 1;
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
}
