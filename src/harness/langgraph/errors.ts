// LangChain code decides on retries and fallbacks by an error's class, status and marks, so a replay must give it the same.
import {
  ContextOverflowError,
  getRetryable,
  LangChainError,
  ModelAbortError,
  ModelRefusalError,
  stampRetryable,
} from '@langchain/core/errors';
import { OutputParserException } from '@langchain/core/output_parsers';
import { ToolInputParsingException } from '@langchain/core/tools';
import { GraphRecursionError, GraphValueError, InvalidUpdateError, NodeTimeoutError } from '@langchain/langgraph';
import { classesOf, type ErrorClass, type HarnessTurn, isRecord, misconfigured } from '../adapter.js';
import { warnOnce } from './warn.js';

const LANGCHAIN_ERRORS: readonly ErrorClass[] = [
  LangChainError,
  ContextOverflowError,
  ModelAbortError,
  ModelRefusalError,
  OutputParserException,
  ToolInputParsingException,
  GraphRecursionError,
  GraphValueError,
  InvalidUpdateError,
  NodeTimeoutError,
  AggregateError,
  ReferenceError,
  URIError,
];

/** Where to find a provider's error classes, by the base class of its errors. LangChain's package has the copy that it uses. */
const SDKS = new Map<string, { from: string; client?: string }>([
  ['OpenAIError', { from: '@langchain/openai', client: 'OpenAIClient' }],
  ['AnthropicError', { from: '@anthropic-ai/sdk' }],
]);

/** What the log would not otherwise keep of an error. `lineage` is its class, and then those that it extends. */
type Traits = { lineage: string[]; retryable?: boolean };

export function checkErrors(subject: string, errors: unknown): void {
  if (errors === undefined || (Array.isArray(errors) && errors.every(isErrorClass))) return;
  throw misconfigured(subject, '"errors" must be a list of error classes, as in [OutOfStock].');
}

/** Has the error's traits logged with it. They ride in `foreign`, which is hidden from code that lists its fields. */
export function withTraits(error: unknown): unknown {
  if (!(error instanceof Error)) return error;
  const value: Traits = { lineage: classesOf(Object.getPrototypeOf(error)), retryable: getRetryable(error) };
  Reflect.defineProperty(error, 'foreign', { value, configurable: true });
  return error;
}

/**
 * The error that a model or tool threw, given its failure at the gate: the very object, or in a replay one like it.
 * Undefined if the gate itself refused the call.
 */
export async function originalError(
  turn: HarnessTurn<unknown>,
  failure: unknown,
  own: readonly ErrorClass[] = [],
): Promise<Error | undefined> {
  const rebuild = (more: readonly ErrorClass[]): Error | undefined =>
    turn.thrownBy(failure, [...LANGCHAIN_ERRORS, ...more, ...own]);
  const first = rebuild([]);
  const traits = first && traitsOf(first);
  // A failure that an earlier release logged was given to the code as a plain error, and its replay must take the same path.
  if (!first || !traits) return undefined;
  const [name = 'Error'] = traits.lineage;
  const error = first.constructor.name === name ? first : (rebuild(await turn.work(() => sdkErrors(traits))) ?? first);
  Reflect.defineProperty(error, 'foreign', { enumerable: false });
  if (traits.retryable !== undefined) stampRetryable(error, traits.retryable);
  if (error.constructor.name !== name) standIn(error, name);
  return error;
}

/** Messages for the model often quote the class's name, so at least that is kept. */
function standIn(error: Error, name: string): void {
  const Nearest = error.constructor as ErrorConstructor;
  const Named = Object.defineProperty(class extends Nearest {}, 'name', { value: name });
  Object.setPrototypeOf(error, Named.prototype);
  if (name === 'DOMException') return;
  warnOnce(
    `A recorded error of the class ${name} was replayed without that class, so "instanceof ${name}" is false for it. If your agent tests for the class, list it in the adapter's "errors" option.`,
  );
}

async function sdkErrors({ lineage }: Traits): Promise<ErrorClass[]> {
  const sdk = lineage.map((name) => SDKS.get(name)).find(Boolean);
  if (!sdk) return [];
  const exported = await import(sdk.from).catch(() => ({}));
  return Object.values((sdk.client && exported[sdk.client]) || exported).filter(isErrorClass);
}

function traitsOf(error: Error): Traits | undefined {
  const traits = 'foreign' in error ? error.foreign : undefined;
  return isRecord(traits) && Array.isArray(traits.lineage) ? (traits as Traits) : undefined;
}

function isErrorClass(value: unknown): value is ErrorClass {
  return value === Error || (typeof value === 'function' && value.prototype instanceof Error);
}
