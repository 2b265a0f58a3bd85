import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  checkKeys,
  checkRepeatable,
  type Definition,
  harness,
  type Json,
  misconfigured,
  subjectOf,
} from '../adapter.js';
import { type Launch, PythonProcess } from './process.js';
import { PythonRun } from './run.js';
import { checkedSettings, type FrameworkSettings } from './settings.js';
import { pythonFold } from './state.js';

export interface PythonOptions extends AdapterOptions, FrameworkSettings {
  /** The interpreter. By default `PERDURE_PYTHON`, a `.venv` beside the file or in `cwd`, or else `python3`. */
  python?: string;
  /** Where Python runs, and what the target is relative to. By default the current folder. */
  cwd?: string | URL;
  /** Added to the worker's environment. */
  env?: Readonly<Record<string, string>>;
  /** The nodes of a graph or an ADK workflow that act only through models, tools and steps, or `true` for all. Any other, if cut, is in doubt. */
  repeatable?: readonly string[] | true;
  /** What it runs with `turn.child`. */
  uses?: readonly Definition[];
}

const OWN_OPTIONS = ['python', 'cwd', 'env', 'repeatable', 'uses', 'config', 'state', 'runConfig'];
const WINDOWS = process.platform === 'win32';

/**
 * Runs a Python agent in a child process. `target` is `file.py:name` or `package.module:name`, and names a LangGraph
 * graph, a LangChain runnable, an ADK agent, or a function of the turn.
 */
export function fromPython(target: string, options: PythonOptions): Definition<Json> {
  const subject = subjectOf('Python agent', options);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, ...OWN_OPTIONS]);
  if (typeof target !== 'string' || !target)
    throw misconfigured(subject, `its target must name a file and an object, as in 'agent.py:graph'.`);
  const { python, cwd = '.', env = {}, repeatable = [], config, state, runConfig, ...rest } = options;
  const settings = checkedSettings(subject, { config, state, runConfig });
  checkRepeatable(subject, repeatable);
  if (!existsSync(cwd)) throw misconfigured(subject, `its "cwd", ${cwd}, does not exist.`);
  const folder = resolve(cwd instanceof URL ? fileURLToPath(cwd) : cwd);
  const launch = (): Launch => ({
    python: python || process.env.PERDURE_PYTHON || findPython([dirname(resolve(folder, target)), folder]),
    target,
    cwd: folder,
    env,
    settings,
    rules: Object.fromEntries(Object.entries(rest.tools ?? {}).map(([name, rule]) => [name, rule.subAgent ?? null])),
  });

  const alwaysRetries = rest.retry !== undefined && rest.retry?.attempts !== 1;

  let current: PythonProcess | undefined;
  const started = async (): Promise<PythonProcess> => {
    const child = current && !current.ended ? current : new PythonProcess(launch());
    current = child;
    await child.ready;
    return child;
  };
  return harness({
    ...rest,
    kind: 'python',
    asksItself: true,
    rehearses: true,
    fold: pythonFold,
    run: (turn) => new PythonRun(turn, started, { repeatable, alwaysRetries }).output(),
    ready: async () => void (await started()),
    close: async () => current?.close(),
  });
}

function findPython(folders: string[]): string {
  const inside = folders.map((folder) => join(folder, '.venv', WINDOWS ? 'Scripts/python.exe' : 'bin/python'));
  return inside.find((path) => existsSync(path)) ?? (WINDOWS ? 'python' : 'python3');
}
