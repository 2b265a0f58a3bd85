import { posix } from 'node:path';
import type { Fields } from '../kernel/events.js';
import { isRecord } from '../kernel/json.js';
import { checkKeys, misconfigured } from '../kernel/options.js';
import { matchesAny } from './glob.js';
import type { Tool } from './tool.js';

/** A value that was bound to the session when it started, by name. */
type Bound = { bound: string };

/** A limit on one argument. If the argument is a list, each of its items must keep to it. */
export interface ArgumentScope {
  /** Its name, or a path such as `filter.customer`. */
  argument: string;
  /** By default, every tool that has the argument. */
  tools?: readonly string[];
  equals?: string | number | boolean | Bound;
  /** A folder. Paths are compared after `.` and `..` are resolved; the disk is not read. */
  under?: string | Bound;
}

export function checkScope(subject: string, scope: ArgumentScope): void {
  checkKeys(subject, scope, ['argument', 'tools', 'equals', 'under']);
  const { argument, equals, under } = scope;
  if (typeof argument !== 'string' || argument === '') throw misconfigured(subject, 'it needs an "argument" to limit.');
  if ((equals === undefined) === (under === undefined))
    throw misconfigured(subject, 'it needs either "equals" or "under".');
  const limit = equals ?? under;
  const literal = equals === undefined ? ['string'] : ['string', 'number', 'boolean'];
  if (literal.includes(typeof limit) && limit !== '') return;
  if (isRecord(limit) && typeof limit.bound === 'string') return;
  throw misconfigured(subject, 'its limit must be a value, or name one as in { bound: "customer" }.');
}

/** Why the arguments break the scope, if they do. One that is left out breaks it, since that often means "all". */
export function outOfScope(scope: ArgumentScope, tool: Tool, args: unknown, bound: Fields): string | undefined {
  const { argument, tools } = scope;
  const path = argument.split('.');
  const values = valuesAt(args, path);
  const applies = tools
    ? matchesAny(tools, tool.name)
    : values.some((value) => value !== undefined) || declares(tool.schema.json, path);
  if (!applies) return undefined;
  const given = scope.equals ?? scope.under;
  const limit = typeof given === 'object' ? fieldOf(bound, given.bound) : given;
  if (limit === undefined) return `"${argument}" is limited to a value that was not bound to this session.`;
  if (scope.under !== undefined)
    return values.every((value) => isUnder(value, limit)) ? undefined : `"${argument}" must be a path in "${limit}".`;
  // A value that was bound from a command line or a URL is text, even where the tool takes a number.
  const same = (value: unknown): boolean => value === limit || (typeof value === 'number' && String(value) === limit);
  return values.every(same) ? undefined : `"${argument}" must be ${JSON.stringify(limit)}.`;
}

function fieldOf(value: unknown, name: string): unknown {
  return isRecord(value) && Object.hasOwn(value, name) ? value[name] : undefined;
}

function valuesAt(value: unknown, path: readonly string[]): unknown[] {
  if (Array.isArray(value) && value.length > 0) return value.flatMap((item) => valuesAt(item, path));
  const [name, ...rest] = path;
  return name === undefined ? [value] : valuesAt(fieldOf(value, name), rest);
}

function declares(schema: unknown, path: readonly string[]): boolean {
  const [name, ...rest] = path;
  if (!isRecord(schema) || name === undefined) return schema !== undefined;
  const inner = [schema.items, schema.anyOf, schema.oneOf, schema.allOf].flat().filter(isRecord);
  return declares(fieldOf(schema.properties, name), rest) || inner.some((each) => declares(each, path));
}

function isUnder(path: unknown, folder: unknown): boolean {
  if (typeof path !== 'string' || typeof folder !== 'string' || folder === '' || path.includes('\0')) return false;
  // A backslash separates on Windows and is a letter elsewhere, so the path must be inside on both readings.
  return [(text: string): string => text, (text: string): string => text.replaceAll('\\', '/')].every((read) => {
    const inner = posix.normalize(`${read(path)}/`);
    const outer = posix.normalize(`${read(folder)}/`);
    if (path === '' || (outer === './' && /^(?:[/~]|\w+:)/.test(inner))) return false;
    const prefix = outer === './' ? '' : outer;
    return inner.startsWith(prefix) && !inner.startsWith('../', prefix.length);
  });
}
