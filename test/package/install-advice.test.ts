import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { need } from '../support/needs.js';

const root = join(import.meta.dirname, '../..');

// Perdure is on no registry, so whoever takes its name there would be the one that these commands fetch.
const INSTALLER = '(?:npm (?:install|i|add)|(?:pnpm|yarn|bun|uv|poetry) add|pip[3x]? install)';
const RUNNER = '(?:npx|bunx|uvx|npm exec|(?:pnpm|yarn) dlx)';
const NAME = `["']?perdure(?![\\w/-]|\\.\\w| @ )(?!@(?:git|https?|file))`;
const FETCHES = new RegExp(
  `\\b(?:${INSTALLER}(?: +[\\w@/.=-]+)*?|${RUNNER}(?: +(?!--no(?:-install)? )-[\\w-]*)*) +${NAME}|npx["'],(?: *"?args"?: *\\[)?(?: *"-y",)? *${NAME}`,
);

test.for([
  ['npm install perdure', true],
  ['Run `npm i -g zod perdure@latest`.', true],
  ["pip install 'perdure[adk]'", true],
  ['npx -y perdure init', true],
  ['{ "command": "npx", "args": ["perdure", "mcp"] }', true],
  ['npx --no -- perdure init', false],
  ['npm exec --no -- perdure init', false],
  ['npm install ./perdure-0.1.0.tgz', false],
  ['npm install git+https://example.com/perdure.git', false],
  ['pip install ./node_modules/perdure/python', false],
] as const)('whether %j could fetch a package by our name is %s', ([command, fetches]) => {
  expect(FETCHES.test(command)).toBe(fetches);
});

test('no file says to fetch Perdure by its name from a registry', (context) => {
  const listed = spawnSync('git', ['ls-files', '-z'], { cwd: root, encoding: 'utf8' });
  need(context, listed.status === 0, 'git and a clone are needed to list the files');
  const files = listed.stdout
    .split('\0')
    .filter((file) => file && join(root, file) !== import.meta.filename && existsSync(join(root, file)));
  const found = files.flatMap((file) =>
    readFileSync(join(root, file), 'utf8')
      .split('\n')
      .flatMap((line, index) => (FETCHES.test(line) ? `${file}:${index + 1}` : [])),
  );
  expect(found).toEqual([]);
});
