// Type-checks every ```ts block of the README and the manual, each as a module of its own, the examples and a program
// for the first release, against dist/. It also checks that links lead to a page, and to a heading on it.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const root = fileURLToPath(new URL('..', import.meta.url));
const scratch = join(root, '.cache', 'docs');
const markdownIn = (folder) =>
  readdirSync(join(root, folder))
    .filter((name) => name.endsWith('.md'))
    .map((name) => join(folder, name));
const withoutCode = (text) => text.replace(/^```.*?^```/gms, '');
let brokenLinks = 0;

/** The anchors that GitHub gives to a page's headings. */
function anchorsOf(path) {
  const headings = withoutCode(readFileSync(path, 'utf8')).match(/(?<=^#+ ).*/gm) ?? [];
  return headings.map((heading) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

rmSync(scratch, { recursive: true, force: true });
mkdirSync(scratch, { recursive: true });
for (const page of [...markdownIn('.'), ...markdownIn('docs')]) {
  const text = readFileSync(join(root, page), 'utf8');
  for (const block of text.matchAll(/^```ts\n(.*?)^```/gms)) {
    // Padded, so that an error's line number is the page's own.
    const line = text.slice(0, block.index).split('\n').length;
    writeFileSync(
      join(scratch, `${page.replace('/', '-')}-${line}.ts`),
      `${'\n'.repeat(line)}${block[1]}\nexport {};\n`,
    );
  }
  for (const [, target, anchor] of withoutCode(text).matchAll(/\]\((?!\w+:)([^)#\s]*)(?:#([^)\s]+))?[^)]*\)/g)) {
    const path = join(root, target ? join(dirname(page), target) : page);
    if (existsSync(path) && (!anchor || anchorsOf(path).includes(anchor))) continue;
    console.error(`${page}: the link to ${target}${anchor ? `#${anchor}` : ''} leads nowhere.`);
    brokenLinks += 1;
  }
}

const compilerOptions = {
  target: 'es2023',
  module: 'nodenext',
  strict: true,
  skipLibCheck: true,
  noEmit: true,
  allowImportingTsExtensions: true,
  types: ['node'],
};
const include = ['.', '../../examples', '../../test/releases/typed-program.ts'];
const chatApp = '../../examples/chat-app';
writeFileSync(join(scratch, 'tsconfig.json'), JSON.stringify({ compilerOptions, include, exclude: [chatApp] }));
// The chat app is a package of its own, with its own settings, and the type that it registers holds for a whole program.
const paths = { perdure: ['../../dist/index.d.ts'], 'perdure/*': ['../../dist/*/index.d.ts'] };
writeFileSync(
  join(scratch, 'chat-app.json'),
  JSON.stringify({ extends: `${chatApp}/tsconfig.json`, compilerOptions: { paths } }),
);
const tsc = join(root, 'node_modules/typescript/bin/tsc');
const failed = ['tsconfig.json', 'chat-app.json'].filter(
  (project) => spawnSync(process.execPath, [tsc, '-p', join(scratch, project)], { stdio: 'inherit' }).status !== 0,
);
process.exit(failed.length === 0 && brokenLinks === 0 ? 0 : 1);
