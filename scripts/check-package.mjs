// Checks the package as users get it: from the packed tarball, outside the checkout. --full adds a git URL and TypeScript 5.
// It leaves dist/ built.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const scratch = mkdtempSync(join(tmpdir(), 'perdure-package-'));
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith('PERDURE_')));

const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

const FULL = process.argv.includes('--full');

/** The subpaths whose types name an optional peer. */
const NEED_PEERS = ['./acp', './adk', './gemini', './langchain', './langgraph', './openai-agents'];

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

const SLACK_AGENT = `
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { slackTools } from 'perdure/toolkits';

const tools = [slackTools({ token: 'xoxb-dummy', channels: { team: 'C0123456789' } })];
export default agent({ name: 'poster', model: scriptedModel([]), tools });
`;

/** Gives the standard output of a command that must end with `expected`. */
function run(cwd, [program, ...args], expected = 0) {
  const shell = process.platform === 'win32' && program === 'npm';
  const { status, stdout, stderr, error } = spawnSync(program, args, { cwd, env, encoding: 'utf8', shell });
  if (status === expected) return stdout;
  throw new Error(`${program} ${args.join(' ')} ended with ${error ?? status} in ${cwd}:\n${stdout}${stderr}`);
}

function passed(what) {
  console.log(`✓ ${what} (at ${Math.round(process.uptime())} s)`);
}

/** Installs the packages into a new project, and gives its folder. */
function checkInstalled(name, ...packages) {
  const dir = join(scratch, name);
  mkdirSync(dir);
  writeFileSync(join(dir, 'package.json'), JSON.stringify({ private: true, type: 'module' }));
  run(dir, ['npm', 'install', '--no-package-lock', '--engine-strict', '--no-audit', '--no-fund', ...packages]);

  const perdure = (args, expected) => run(dir, ['npm', 'exec', '--no', '--', 'perdure', ...args, '--json'], expected);
  perdure(['init']);
  const waiting = JSON.parse(perdure(['run', 'agent.ts', 'milk'], 3));
  perdure(['approve', waiting.id, waiting.requests[0].id]);
  assert.equal(JSON.parse(perdure(['resume', 'agent.ts', waiting.id])).status, 'completed');
  assert.equal(readFileSync(join(dir, 'notes.txt'), 'utf8'), 'milk\n');

  writeFileSync(join(dir, 'library.js'), LIBRARY_PROGRAM);
  assert.equal(run(dir, [process.execPath, 'library.js']).trim(), '42');
  passed(`Installed from the ${name}, the command and the library each run an agent.`);
  return dir;
}

/** Each optional package is named with its install command when it is missing, and no version of one blocks an install. */
function checkPeers(dir, tarball) {
  writeFileSync(join(dir, 'adapted.ts'), "export { fromLangChain as default } from 'perdure/langchain';\n");
  const cli = join(dir, 'node_modules/perdure/dist/cli/main.js');
  const { stderr } = spawnSync(process.execPath, [cli, 'agents', 'adapted.ts'], { cwd: dir, env, encoding: 'utf8' });
  assert.match(stderr, /Run: npm install( @langchain\/(core|langgraph|langgraph-checkpoint)){3}$/m);

  writeFileSync(join(dir, 'slack.ts'), SLACK_AGENT);
  assert.match(run(dir, [process.execPath, cli, 'doctor', 'slack.ts'], 1), /Run: npm install @slack\/web-api/);

  // Only the tree is worked out, which is where npm would refuse.
  const app = join(scratch, 'app');
  mkdirSync(app);
  const dependencies = { '@slack/web-api': '^8', '@kubernetes/client-node': '^2', '@opentelemetry/resources': '^1' };
  writeFileSync(join(app, 'package.json'), JSON.stringify({ private: true, dependencies }));
  run(app, ['npm', 'install', '--package-lock-only', '--no-audit', '--no-fund', tarball]);
  passed('A missing package names its install command, and an app with other versions of the peers installs.');
}

/** The errors in a program that imports the subpaths, without `skipLibCheck`, from each compiler. */
function typeErrors(dir, subpaths, platform = '--lib es2023 --types node') {
  writeFileSync(join(dir, 'types.ts'), subpaths.map((subpath) => `import 'perdure${subpath.slice(1)}';\n`).join(''));
  const flags = `--noEmit --strict --skipDefaultLibCheck --module nodenext --target es2023 ${platform}`.split(' ');
  return ['typescript', ...(FULL ? ['typescript-5'] : [])].flatMap((compiler) => {
    const args = [join(root, 'node_modules', compiler, 'bin/tsc'), ...flags, 'types.ts'];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, { cwd: dir, encoding: 'utf8' });
    const errors = stdout.match(/^.*\berror TS\d+.*/gm) ?? [];
    assert.ok(status === 0 || errors.length > 0, `${compiler} ended with ${status}:\n${stdout}${stderr}`);
    return errors.map((error) => `${error} (${compiler})`);
  });
}

function checkTypes(dir) {
  const subpaths = Object.keys(manifest.exports).filter((subpath) => subpath !== './package.json');
  const plain = subpaths.filter((subpath) => !NEED_PEERS.includes(subpath));
  assert.deepEqual(typeErrors(dir, plain), []);
  // A page has no Node types.
  assert.deepEqual(typeErrors(dir, ['./client'], '--lib es2023,dom --typeRoots none'), []);

  // Links to the checkout's copies spare an install. The faults of a peer's own types are not ours to mend.
  for (const peer of Object.keys(manifest.peerDependencies)) {
    const link = join(dir, 'node_modules', peer);
    mkdirSync(dirname(link), { recursive: true });
    symlinkSync(join(root, 'node_modules', peer), link, 'junction');
  }
  const ours = typeErrors(dir, NEED_PEERS).filter((error) => /^(node_modules\/perdure\/|types\.ts|error)/.test(error));
  assert.deepEqual(ours, []);
  passed(`The types compile without skipLibCheck, on TypeScript 7${FULL ? ' and 5' : ''}.`);
}

function checkTarball() {
  // Packing runs the build.
  const [{ filename }] = JSON.parse(run(root, ['npm', 'pack', '--json', '--pack-destination', scratch]));
  const tarball = join(scratch, filename);
  run(root, ['npm', 'exec', '--no', '--', 'publint', 'run', tarball, '--strict']);
  passed('publint finds nothing.');
  const project = checkInstalled('tarball', tarball, `@types/node@${manifest.devDependencies['@types/node']}`);
  cpSync(join(root, 'test/package/libraries.mjs'), join(project, 'libraries.mjs'));
  run(project, [process.execPath, 'libraries.mjs']);
  passed('Each bundled library works.');
  checkPeers(project, tarball);
  checkTypes(project);
}

/** This is the last commit alone. It is slow, because npm installs every dev dependency into its own clone, and builds there. */
function checkRepository() {
  const repository = join(scratch, 'perdure.git');
  run(scratch, ['git', 'clone', '--quiet', '--bare', root, repository]);
  checkInstalled('repository', `git+${pathToFileURL(repository).href}`);
}

try {
  checkTarball();
  if (FULL) checkRepository();
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
