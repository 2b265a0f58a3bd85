/**
 * An earlier release of Perdure, built from this repository's history and unpacked from its own tarball.
 *
 *   const old = await earlierRelease(context);
 *   const { status } = await old.run(['ls', '--db', db]);
 *
 * Its command line gives an agent file its own copy of the package. So does any script that is put in `old.dir`.
 */
import { execFile } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import type { TestContext } from 'vitest';
import { type CliOptions, startProcess } from './cli.js';
import { need } from './needs.js';

/** The last commit whose stores have format 6, and which refuses any later format. */
export const FORMAT_6_RELEASE = '00f1d7e';
/** For the first test to ask, which waits for the build. */
export const BUILD_LIMIT_MS = 240_000;

const repository = resolve(import.meta.dirname, '../..');
const cache = join(repository, '.cache/releases');
const exec = (cwd: string, program: string, ...args: string[]) => promisify(execFile)(program, args, { cwd });

export async function earlierRelease(context: Pick<TestContext, 'skip'>, commit = FORMAT_6_RELEASE) {
  const dir = join(cache, commit);
  if (!existsSync(dir)) {
    const found = await exec(repository, 'git', 'cat-file', '-e', `${commit}^{commit}`).catch(() => undefined);
    need(context, found, `This clone lacks the commit ${commit}: git fetch --unshallow`);
    await install(commit, dir);
  }
  const cli = join(dir, 'node_modules/perdure/dist/cli/main.js');
  const start = (args: string[], options?: CliOptions) => startProcess(process.execPath, [cli, ...args], options);
  return { dir, start, run: (args: string[], options?: CliOptions) => start(args, options).done };
}

/** `dir` lies inside the checkout, so the release finds its dependencies in the checkout's node_modules. */
async function install(commit: string, dir: string) {
  mkdirSync(cache, { recursive: true });
  const draft = mkdtempSync(`${dir}.partial-`);
  try {
    const [source, project] = [join(draft, 'source'), join(draft, 'project')];
    const installed = join(project, 'node_modules/perdure');
    for (const folder of [source, installed]) mkdirSync(folder, { recursive: true });
    await exec(repository, 'git', 'archive', '--output', join(draft, 'source.tar'), commit);
    await exec(source, 'tar', '-xf', '../source.tar');
    symlinkSync(join(repository, 'node_modules'), join(source, 'node_modules'), 'junction');
    // The release's types were checked against the packages of its day, and need not fit those of this checkout.
    renameSync(join(source, 'tsconfig.json'), join(source, 'released.json'));
    writeFileSync(
      join(source, 'tsconfig.json'),
      '{ "extends": "./released.json", "compilerOptions": { "noCheck": true } }',
    );
    // Packing runs the release's own build.
    await exec(source, 'npm', 'pack', '--silent', '--offline', '--ignore-scripts=false', '--pack-destination', draft);
    const tarball = String(readdirSync(draft).find((name) => name.endsWith('.tgz')));
    await exec(installed, 'tar', '-xzf', join(draft, tarball), '--strip-components=1');
    // Without this, `perdure` in a script here would name the checkout itself.
    writeFileSync(join(project, 'package.json'), '{ "private": true, "type": "module" }\n');
    renameSync(project, dir);
  } catch (error) {
    // Another test file may have installed it meanwhile.
    if (!existsSync(dir)) throw error;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}
