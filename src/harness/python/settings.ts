import { checkKeys, isRecord, type Json, misconfigured } from '../adapter.js';

/** The options that are for the agent's framework. They cross to Python, so they are plain data. */
export interface FrameworkSettings {
  /** For LangGraph and LangChain: passed to each run. */
  config?: {
    /** Fills the graph's `context_schema`. Each turn gets a new copy. */
    context?: unknown;
    configurable?: Readonly<Record<string, unknown>>;
    recursionLimit?: number;
    maxConcurrency?: number;
    runName?: string;
    tags?: readonly string[];
    metadata?: Readonly<Record<string, unknown>>;
  };
  /** For ADK: the state that each session starts with. */
  state?: Readonly<Record<string, unknown>>;
  /** For ADK: the fields of its `RunConfig`, such as `maxLlmCalls`. */
  runConfig?: Readonly<Record<string, unknown>>;
}

const CONFIG = ['context', 'configurable', 'recursionLimit', 'maxConcurrency', 'runName', 'tags', 'metadata'];

export function checkedSettings(subject: string, settings: FrameworkSettings): Json {
  for (const [name, value] of Object.entries(settings)) {
    if (value === undefined) continue;
    if (!isRecord(value)) throw misconfigured(subject, `"${name}" must be an object.`);
    const path = notData(value, name, []);
    if (path) throw misconfigured(subject, `"${path}" is not JSON, so it cannot be sent to Python.`);
  }
  if (settings.config) checkKeys(`${subject}, "config"`, settings.config, CONFIG);
  return JSON.parse(JSON.stringify(settings));
}

/** The path to the first value that JSON would drop or change. */
function notData(value: unknown, path: string, ancestors: readonly unknown[]): string | undefined {
  if (value === null || ['undefined', 'string', 'boolean'].includes(typeof value) || Number.isFinite(value))
    return undefined;
  if (typeof value !== 'object' || ancestors.includes(value)) return path;
  if (![Object.prototype, Array.prototype, null].includes(Object.getPrototypeOf(value))) return path;
  return Object.entries(value)
    .map(([name, inner]) => notData(inner, `${path}.${name}`, [...ancestors, value]))
    .find(Boolean);
}
