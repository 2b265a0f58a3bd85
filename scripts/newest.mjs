// Runs the suites of the adapters and toolkits against the newest release of each framework and SDK, in a copy of the
// checkout. `npm test` runs them against the oldest that are supported, which the lock files pin.
import { execFileSync } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, readFileSync, rmSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';

const root = resolve(import.meta.dirname, '..');
const copy = join(root, '.cache/newest');
const manifest = JSON.parse(readFileSync(join(root, 'package.json'), 'utf8'));

/** What users install beside the peers. */
const COMPANIONS = [
  '@openai/agents-openai',
  '@langchain/openai',
  '@langchain/classic',
  'langchain',
  '@opentelemetry/api',
];
const PYTHON = ['google-adk', 'langchain', 'langchain-classic', 'langchain-openai', 'langgraph'];
const SUITES = [
  'differential',
  'harness',
  'deploys/adapters',
  'python',
  'acp',
  'gemini',
  'toolkits/slack',
  'server/slack',
  'trace/otel',
];

function run(program, args, options = {}) {
  const env = { ...process.env, PERDURE_TEST_DATA: process.env.PERDURE_TEST_DATA ?? join(root, '../shared/data') };
  return execFileSync(program, args, { cwd: copy, env, stdio: 'inherit', encoding: 'utf8', ...options });
}

if (Number.parseInt(process.versions.node, 10) < 22) {
  console.error(
    'The newest releases need Node 22 or later. For one: micromamba create -p DIR -c conda-forge nodejs=24',
  );
  process.exit(1);
}

rmSync(copy, { recursive: true, force: true });
// Some tests build an earlier release from the history. The files are copied, so that changes need no commit.
run('git', ['clone', '--quiet', '--shared', '--no-checkout', root, copy], { cwd: root });
const files = run('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
  cwd: root,
  stdio: 'pipe',
});
for (const file of files.split('\0').filter((file) => file && existsSync(join(root, file)))) {
  mkdirSync(dirname(join(copy, file)), { recursive: true });
  cpSync(join(root, file), join(copy, file));
}

const packages = [...Object.keys(manifest.peerDependencies), ...COMPANIONS];
const quietly = ['--ignore-scripts', '--no-audit', '--no-fund'];
run('npm', ['install', '--save-dev', ...quietly, ...packages.map((name) => `${name}@latest`)]);
run('npm', ['list', '--depth=0', ...packages]);

run('python3', ['-m', 'venv', 'python/.venv']);
run('python/.venv/bin/pip', ['install', '-q', '--disable-pip-version-check', 'uv']);
const uv = (...args) =>
  run('python/.venv/bin/uv', ['pip', ...args, '--python', 'python/.venv/bin/python'], { stdio: 'pipe' });
uv('install', '--compile-bytecode', '-r', 'python/requirements-dev.in');
console.log(
  uv('freeze')
    .split('\n')
    .filter((line) => PYTHON.includes(line.split('==')[0]))
    .join('\n'),
);

// The build is also a check of the adapters' types against these releases.
run('npm', ['run', '--silent', 'build']);
const given = process.argv.slice(2);
try {
  run('npx', ['vitest', 'run', ...(given.length > 0 ? given : SUITES.map((suite) => `test/${suite}`))]);
} catch {
  // Vitest has said what failed.
  process.exitCode = 1;
}
