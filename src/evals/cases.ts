import { z } from 'zod';
import { invalid } from '../features/accept.js';
import type { EvalCase, ExpectedCall } from '../features/evals/api.js';
import { messageOf } from '../kernel/errors.js';
import { digest } from '../kernel/ids.js';
import { canonical, isRecord, type Json, toJson } from '../kernel/json.js';
import { didYouMean } from '../kernel/suggest.js';
import type { Stub } from '../tool/simulation.js';

/** A case as it is written. Any other field goes to its `metadata`. */
export interface CaseInput {
  /** By default it is derived from the input, so that rows may be reordered between runs. */
  id?: string | number;
  input: unknown;
  expected?: unknown;
  tools?: readonly (string | ExpectedCall)[];
  stubs?: readonly Stub[];
  metadata?: Record<string, unknown>;
}

/** `where` names it in an error, such as `cases.csv, line 4`. */
export interface Row {
  where: string;
  value: unknown;
}

const FIELDS = ['id', 'input', 'expected', 'tools', 'stubs', 'metadata'];
const ALIASES = new Map([
  ['expectedoutput', 'expected'],
  ['expectedanswer', 'expected'],
  ['expectedtools', 'tools'],
  ['expectedcalls', 'tools'],
]);

export const Stubs = z.array(
  z.strictObject({
    tool: z.string(),
    args: z.json().optional(),
    result: z.json().optional(),
    error: z.string().optional(),
  }),
);

/** The field that a column or key stands for, however it is cased and spaced. Any other name is kept. */
export function fieldOf(name: string): string {
  const plain = name.toLowerCase().replace(/[\s_-]/g, '');
  return FIELDS.includes(plain) ? plain : (ALIASES.get(plain) ?? name.trim());
}

export function casesOf(rows: readonly Row[]): EvalCase[] {
  const ids = new Set<string>();
  return rows.map(({ where, value }) => {
    try {
      const { id: given, ...rest } = parseRow(value);
      if (given !== undefined && ids.has(given)) throw invalid(`An earlier row has the id "${given}" too.`);
      const first = given ?? digest(canonical(rest.input)).slice(0, 8);
      let id = first;
      for (let copy = 2; ids.has(id); copy++) id = `${first}-${copy}`;
      ids.add(id);
      return { id, ...rest };
    } catch (error) {
      throw invalid(`${where}: ${messageOf(error)}`);
    }
  });
}

function parseRow(value: unknown): Omit<EvalCase, 'id'> & { id?: string } {
  const row = toJson(value);
  if (!isObject(row)) throw invalid('A row must be an object, such as {"input": "Hello"}.');
  const given = Object.entries(row).filter(([, item]) => item !== null && !(typeof item === 'string' && !item.trim()));
  const fields = given.map(([name, item]) => [fieldOf(name), item] as const);
  const twice = fields.find(([name], index) => fields.findIndex(([other]) => other === name) < index);
  if (twice) throw invalid(`It has "${twice[0]}" twice.`);
  const { id, input, expected, tools, stubs, metadata, ...others } = Object.fromEntries(fields);
  if (input === undefined) throw invalid('It has no "input". Give it one, or remove the row.');
  if (typeof id === 'object') throw invalid('"id" must be text or a number.');
  // A misspelt column would check nothing, and every case would pass.
  const misspelt = Object.keys(others).find((name) => didYouMean(name.toLowerCase(), ['expected']));
  if (expected === undefined && misspelt) throw invalid(`"${misspelt}" is not a field. Did you mean "expected"?`);
  const extra = { ...(isObject(metadata) ? metadata : metadata !== undefined && { metadata }), ...others };
  return {
    ...(id !== undefined && { id: String(id).trim() }),
    input,
    ...(expected !== undefined && { expected }),
    ...(tools !== undefined && { tools: expectedCalls(tools) }),
    ...(stubs !== undefined && { stubs: parseStubs(stubs) }),
    ...(Object.keys(extra).length > 0 && { metadata: extra }),
  };
}

/** Names, or calls in our form, Chat Completions' or τ-bench's. */
export function expectedCalls(given: Json): ExpectedCall[] {
  const listed = typeof given === 'string' ? given.split(/[\s,;|]+/).filter(Boolean) : given;
  return (Array.isArray(listed) ? listed : [listed]).map((call) => {
    const { name, tool = name, kwargs, arguments: text = kwargs, args = text } = isObject(call) ? call : { name: call };
    if (typeof tool !== 'string' || !/^[\w.:/-]+$/.test(tool))
      throw invalid('"tools" must list names, or be JSON such as [{"tool": "refund", "args": {"order": 7}}].');
    return args === undefined ? { tool } : { tool, args: typeof args === 'string' ? JSON.parse(args) : args };
  });
}

function parseStubs(given: Json): Stub[] {
  const { data } = Stubs.safeParse(given);
  if (data) return data;
  throw invalid('"stubs" must be a list such as [{"tool": "refund", "result": "done"}].');
}

export function isObject(value: Json | undefined): value is Record<string, Json> {
  return isRecord(value);
}

/** The object or list that a text spells in JSON, or else the value itself. */
export function structured(value: Json): Json {
  if (typeof value !== 'string' || !/^\s*[[{]/.test(value)) return value;
  try {
    return JSON.parse(value);
  } catch {
    return value;
  }
}
