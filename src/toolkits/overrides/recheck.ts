// A `recheck` that is given as data: a call of another tool of the toolkit.
import { randomUUID } from 'node:crypto';
import { asText, isRecord, type Json, toJson } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { didYouMean } from '../../kernel/suggest.js';
import { tryJson } from '../../net/exact-json.js';
import { checkAsMeant } from '../../tool/repair.js';
import type { Tool, ToolCall } from '../../tool/tool.js';
import { whyAbsent } from './check.js';
import type { RecheckCall } from './options.js';
import { renderText } from './template.js';

/** `reader` is undefined if the toolkit has no such tool for this user. */
export function recheckBy(
  subject: string,
  option: string,
  given: RecheckCall,
  reader: Tool | undefined,
): NonNullable<Tool['recheck']> {
  if (reader) checkReader(subject, option, given, reader);
  return async (args, call) => {
    if (!reader) throw new Error(`${subject} does not offer "${given.tool}" to this user.`);
    // A template gives text, which the schema may want as a number.
    const { outcome } = await checkAsMeant(
      await filled(toJson(given.args) ?? {}, args),
      reader.schema.json,
      (value) => reader.schema.check(value),
      (checked) => 'value' in checked,
    );
    if ('problem' in outcome) throw new Error(`The arguments for "${given.tool}" are invalid. ${outcome.problem}`);
    // Under a key that it has seen, a server may repeat its earlier reply.
    const own = { ...call, idempotencyKey: randomUUID(), resumed: undefined } as ToolCall;
    const data = dataIn(await reader.execute(outcome.value, own));
    if (!given.fields) return data;
    return Object.fromEntries(given.fields.map((field) => pick(given.tool, data, field)));
  };
}

function checkReader(subject: string, option: string, { tool, args = {} }: RecheckCall, reader: Tool): void {
  if (reader.effect !== 'read')
    throw misconfigured(
      subject,
      `"${option}.tool" names "${tool}", whose effect is "${reader.effect}". It runs unasked, and more than once, so name a tool whose effect is "read", or declare that this one's is.`,
    );
  const { json } = reader.schema;
  const stray = Object.keys(args)
    .map((name) => whyAbsent(json, [name]))
    .find(Boolean);
  if (stray) throw misconfigured(subject, `"${option}.args" ${stray}`);
  const missing = Array.isArray(json.required) && json.required.find((name) => !Object.hasOwn(args, name));
  if (missing) throw misconfigured(subject, `"${option}.args" lacks "${missing}", which "${tool}" needs.`);
}

async function filled(value: Json, args: unknown): Promise<Json> {
  if (typeof value === 'string') return renderText(value, args);
  if (Array.isArray(value)) return Promise.all(value.map((item) => filled(item, args)));
  if (typeof value !== 'object' || value === null) return value;
  const entries = Object.entries(value).map(async ([name, item]) => [name, await filled(item, args)]);
  return Object.fromEntries(await Promise.all(entries));
}

/** A result is text for a model. Its JSON follows an HTTP reply's headers, or an MCP server's own words. */
function dataIn(result: unknown): unknown {
  if (typeof result !== 'string') return result;
  const texts = [result, result.slice(result.indexOf('\n\n') + 1), result.slice(result.lastIndexOf('\n') + 1)];
  return texts.map(tryJson).find((value) => isRecord(value) || Array.isArray(value)) ?? result;
}

/** A misspelt field would never change, and so would let every approval stand. */
function pick(tool: string, data: unknown, field: string): [path: string, value: unknown] {
  const path = field.replace(/\?$/, '');
  if (typeof data !== 'object' || data === null)
    throw new Error(`The reply of "${tool}" is not JSON, so it has no field "${path}": ${asText(data).slice(0, 200)}`);
  let value: unknown = data;
  for (const name of path
    .replace(/\[(\d+)\]/g, '.$1')
    .split('.')
    .filter(Boolean)) {
    if (value === null) break;
    const names = typeof value === 'object' ? Object.keys(value) : [];
    if (!names.includes(name) && path === field)
      throw new Error(
        `The reply of "${tool}" has no field "${path}".${didYouMean(name, names) || ` If it may be absent, write "${path}?".`}`,
      );
    value = names.includes(name) ? Object(value)[name] : null;
  }
  return [path, value];
}
