import { existsSync, statSync } from 'node:fs';
import { resolve } from 'node:path';
import { isRecord } from '../../kernel/json.js';
import { checkKeys, checkName, misconfigured } from '../../kernel/options.js';
import { didYouMean } from '../../kernel/suggest.js';
import type { SandboxBackend } from '../backend.js';
import type { KubernetesOptions } from '../kubernetes/options.js';
import type { SandboxPoolOptions } from '../pool.js';
import { checkCount } from '../spec.js';
import { MOST_FILES } from '../workspace/quota.js';

export type BackendName = 'bubblewrap' | 'gvisor' | 'quickjs' | 'kubernetes';

/** A session's first files. They are read at its first call, and the source is never written to. */
export type Seed =
  | {
      folder: string;
      /** Names to leave out wherever they occur, or paths from the top. Default `.env`, `.git` and `.perdure`. */
      exclude?: readonly string[];
    }
  | {
      /** A repository's URL or path. */
      git: string;
      /** A branch, a tag or a commit's full hash. Default `HEAD`. */
      ref?: string;
    };

/** Apart from a back end of your own, all of it is plain data, so an agent file can hold it. */
export interface SandboxToolsOptions extends Omit<SandboxPoolOptions, 'backend'> {
  /** Default `bubblewrap`. One that is missing is an error: code never runs outside a sandbox. */
  backend?: BackendName | SandboxBackend;
  /** For the `kubernetes` back end. */
  kubernetes?: KubernetesOptions;
  seed?: Seed;
  /** The most files, folders and links in a workspace. Default 100,000. */
  maxFiles?: number;
  /** Starts the tools' names, as in `online_shell`, so that an agent can have two sets. They share its workspace. */
  name?: string;
  /** Which calls a person must approve: all, or those of the tools listed. Default none. */
  approval?: boolean | readonly string[];
}

export const SUBJECT = 'Sandbox';
const OPTIONS = [
  ...['backend', 'kubernetes', 'seed', 'maxFiles', 'name', 'approval'],
  ...['limits', 'network', 'env', 'slots', 'warm', 'idleSeconds', 'maxSuspended'],
];

export function checkToolsOptions(options: SandboxToolsOptions): void {
  checkKeys(SUBJECT, options, OPTIONS);
  const { name, maxFiles = 1, approval = false, backend, kubernetes } = options;
  if (name !== undefined) checkName('sandbox', name);
  checkCount('maxFiles', maxFiles, 1);
  if (maxFiles > MOST_FILES) throw misconfigured(SUBJECT, `"maxFiles" can be at most ${MOST_FILES}.`);
  if (typeof approval !== 'boolean' && !Array.isArray(approval))
    throw misconfigured(SUBJECT, '"approval" must be true, false or a list of tools.');
  if (kubernetes !== undefined && backend !== 'kubernetes')
    throw misconfigured(SUBJECT, '"kubernetes" is set, but "backend" is not kubernetes.');
}

/** A misspelt name would let the call through without anyone being asked. */
export function checkApprovals({ approval }: SandboxToolsOptions, tools: readonly string[]): void {
  const unknown = typeof approval === 'object' ? approval.find((name) => !tools.includes(name)) : undefined;
  if (unknown === undefined) return;
  const hint = didYouMean(String(unknown), tools) || ` They are: ${tools.join(', ')}.`;
  throw misconfigured(SUBJECT, `"approval" names "${unknown}", which is not one of its tools.${hint}`);
}

/** Checks a seed, and makes a path in it absolute, from `base`. */
export function seedOf(seed: Seed, base = '.'): Seed {
  const subject = `${SUBJECT}, in "seed"`;
  const isText = (value: unknown): boolean => typeof value === 'string' && value !== '';
  if (!isRecord(seed) || !('git' in seed || 'folder' in seed))
    throw misconfigured(subject, 'expected { folder } or { git }.');
  if ('git' in seed) {
    checkKeys(subject, seed, ['git', 'ref']);
    if (!isText(seed.git) || !isText(seed.ref ?? 'HEAD')) throw misconfigured(subject, '"git" and "ref" must be text.');
    const local = resolve(base, seed.git);
    return { ...seed, git: existsSync(local) ? local : seed.git };
  }
  checkKeys(subject, seed, ['folder', 'exclude']);
  const { folder, exclude = [] } = seed;
  if (!isText(folder) || !Array.isArray(exclude) || !exclude.every(isText))
    throw misconfigured(subject, '"folder" must be a path, and "exclude" a list of names.');
  const path = resolve(base, folder);
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory())
    throw misconfigured(subject, `there is no folder ${path}.`);
  return { ...seed, folder: path };
}
