// Checks the package as users get it: from the packed tarball and from a git URL, outside the checkout.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'perdure-package-'));
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('PERDURE_')));

const LIBRARY_PROGRAM = `
import { agent, createRuntime, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

const input = { type: 'object', properties: { n: { type: 'number' } } };
const double = tool({ name: 'double', description: 'Double a number.', input, execute: ({ n }) => n * 2 });
const model = scriptedModel([{ tool: 'double', args: { n: 21 } }, ({ results }) => results[0]]);
const runtime = await createRuntime({ db: 'library.db', agents: [agent({ name: 'maths', model, tools: [double] })] });
const session = await runtime.start('maths', 'Double 21.');
console.log((await session.settled()).output);
await runtime.close();
`;

/** Gives the standard output of a command that must end with `expected`. */
function run(cwd, [program, ...args], expected = 0) {
  const shell = process.platform === 'win32' && program === 'npm';
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, env, encoding: 'utf8', shell });
  if (status === expected) return stdout;
  throw new Error(`${program} ${args.join(' ')} ended with ${error ?? status} in ${cwd}:\n${stdout}${stderr}`);
}

function checkInstalled(name, source) {
  const dir = join(scratch, name);
  mkdirSync(dir);
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  run(dir, ['npm', 'install', '--no-package-lock', '--engine-strict', '--no-audit', '--no-fund', source]);

  const perdure = (args, expected) => run(dir, ['npm', 'exec', '--no', '--', 'perdure', ...args, '--json'], expected);
  perdure(['init']);
  const waiting = JSON.parse(perdure(['run', 'agent.ts', 'milk'], 3));
  perdure(['approve', waiting.id, waiting.requests[0].id]);
  assert.equal(JSON.parse(perdure(['resume', 'agent.ts', waiting.id])).status, 'completed');
  assert.equal(readFileSync(join(dir, 'notes.txt'), 'utf8'), 'milk\n');

  writeFileSync(join(dir, 'library.js'), LIBRARY_PROGRAM);
  assert.equal(run(dir, [process.execPath, 'library.js']).trim(), '42');
  console.log(`✓ Installed from the ${name}, the command and the library each run an agent.`);
}

try {
  // Packing runs the build.
  const [{ filename }] = JSON.parse(run(root, ['npm', 'pack', '--json', '--pack-destination', scratch]));
  const tarball = join(scratch, filename);
  run(root, ['npm', 'exec', '--no', '--', 'publint', 'run', tarball, '--strict']);
  console.log('✓ publint finds nothing.');
  checkInstalled('tarball', tarball);

  // This is the last commit, without changes that are not yet committed.
  const repository = join(scratch, 'perdure.git');
  run(scratch, ['git', 'clone', '--quiet', '--bare', root, repository]);
  checkInstalled('repository', `git+${pathToFileURL(repository).href}`);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
