// Liquid is made for pages: it prints nothing for null, and counts "12,50" as 0. Here either would let a call run under
// the wrong key, or uncounted. So this engine refuses each value that it would have to guess about.

import type { FilterImplOptions, Liquid } from 'liquidjs';
import { isRecord } from '../../kernel/json.js';
import { STRICT_LIQUID } from '../../prompts/template.js';

type Filter = Extract<FilterImplOptions, (...args: never[]) => unknown>;

const TAGS = ['if', 'unless', 'case', 'raw'];
const ARITHMETIC = 'abs at_least at_most ceil divided_by floor minus modulo plus round times'.split(' ');
const OF_LISTS = 'compact find first join json last map reject reverse size sort sum uniq where'.split(' ');
const TAKE_BLANKS = 'join remove replace split'.split(' ');
const DECIMAL = /^-?\d+(\.\d+)?$/;

let loading: Promise<Liquid> | undefined;

export function strictLiquid(): Promise<Liquid> {
  loading ??= import('liquidjs').then(({ Liquid }) => {
    const liquid = new Liquid({
      ...STRICT_LIQUID,
      outputEscape: (value) => String(single(value)),
    });
    for (const tag of Object.keys(liquid.tags)) if (!TAGS.includes(tag)) delete liquid.tags[tag];
    for (const [name, filter] of Object.entries(liquid.filters)) {
      // The others ask to skip `outputEscape`.
      if (typeof filter === 'function') liquid.registerFilter(name, guarded(name, filter));
      else delete liquid.filters[name];
    }
    liquid.registerFilter('default', (value, fallback) => (isBlank(value) ? fallback : value));
    return liquid;
  });
  return loading;
}

function guarded(name: string, filter: Filter): Filter {
  return function (value, ...args) {
    if (ARITHMETIC.includes(name)) for (const operand of [value, ...args]) checkOperand(name, operand);
    else if (!OF_LISTS.includes(name) || typeof value !== 'object' || value === null) single(value);
    for (const arg of args) if (!(typeof arg === 'string' && TAKE_BLANKS.includes(name))) single(arg);
    if (name === 'sum') for (const item of itemsOf(value, args[0])) checkOperand(name, item);
    if (name === 'join') for (const item of itemsOf(value)) single(item);
    return filter.call(this, value, ...args);
  };
}

function itemsOf(list: unknown, field?: unknown): unknown[] {
  const path = field === undefined ? [] : String(field).split('.');
  return [list].flat().map((item) => path.reduce((holder: unknown, name) => Object(holder)[name], item));
}

/** A negative operand could hide in a sum or a product that is not negative. */
function checkOperand(filter: string, operand: unknown): void {
  const text = String(single(operand));
  if (!DECIMAL.test(text)) throw new Error(`"${filter}" takes plain numbers, and got ${JSON.stringify(operand)}`);
  if (text.startsWith('-') && filter !== 'abs') throw new Error(`"${filter}" got ${text}, which is negative`);
}

function isBlank(value: unknown): boolean {
  return value === undefined || value === null || (typeof value === 'string' && value.trim() === '');
}

function single(value: unknown): unknown {
  if (isBlank(value))
    throw new Error(`a value is ${value === undefined ? 'missing' : value === null ? 'null' : 'empty'}`);
  if (Array.isArray(value)) throw new Error('a value is a list, where text or a number is needed');
  if (isRecord(value)) throw new Error('a value is an object, where text or a number is needed');
  return value;
}
