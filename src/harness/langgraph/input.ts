import { AIMessage, coerceMessageLikeToMessage, HumanMessage, ToolMessage } from '@langchain/core/messages';
import { Overwrite } from '@langchain/langgraph';
import { isRecord, type Json, partsOf, partsProblem } from '../adapter.js';
import { humanMessageOf, withoutUnsentFiles } from './files.js';
import type { Graph } from './shape.js';

const NO_RESULT = 'The turn ended before this call had a result. It may or may not have run.';

/** The conversation as the last turn left it. */
export interface Earlier {
  /** The messages in its last checkpoint. */
  messages: unknown[];
  /** Those, and the messages of nodes that finished in a step which did not. LangGraph drops these on a new input. */
  withPending: unknown[];
  /** The provider refused its last model call. */
  refused: boolean;
}

/** What is wrong with an input, if anything. LangGraph ignores what a state has no field for, and runs on nothing. */
export function graphInputProblem(graph: Graph, input: Json): string | undefined {
  const fields = inputFieldsOf(graph);
  if (!fields) return undefined;
  const takes = `an object with some of the fields: ${fields.join(', ')}`;
  if (!fields.includes('messages')) {
    const lost = Array.isArray(input) || (typeof input === 'string' && 'messages' in graph.channels);
    return lost ? `The graph's input has no "messages", so it must be ${takes}.` : undefined;
  }
  if (typeof input === 'string' || input === null) return undefined;
  if (partsOf(input)) return partsProblem(input);
  const names = isRecord(input) ? Object.keys(input) : [];
  const usable = isRecord(input)
    ? names.length === 0 || names.some((name) => fields.includes(name))
    : isMessages(input);
  if (usable) return undefined;
  return `The model would get none of it. It must be text, a list of parts, a list of messages, or ${takes}.`;
}

/** The input as the graph takes it, after whatever the conversation needs for a provider to accept it again. */
export function graphInput(graph: Graph, input: Json, earlier: Earlier): unknown {
  const given = structuredClone(input);
  if (!inputFieldsOf(graph)?.includes('messages')) return given;
  const state = stateOf(given);
  if (!isRecord(state) || !keepsMessages(graph)) return state;

  const added = [state.messages ?? []].flat();
  const results = missingResults(earlier, added);
  const mended = earlier.refused ? withoutUnsentFiles([...earlier.messages, ...results]) : undefined;
  // Only a reducer that goes by ids could replace a message, and this works with any.
  if (mended) return { ...state, messages: new Overwrite([...mended, ...added.map(asMessage)]) };
  return results.length > 0 ? { ...state, messages: [...results, ...added] } : state;
}

function stateOf(input: Json): unknown {
  if (typeof input === 'string') return { messages: [new HumanMessage(input)] };
  const parts = partsOf(input);
  if (parts) return { messages: [humanMessageOf(parts)] };
  return Array.isArray(input) ? { messages: input } : input;
}

/** A turn that failed or was cancelled may have left calls unanswered, and providers refuse a conversation that has any. */
function missingResults({ messages, withPending }: Earlier, added: unknown[]): ToolMessage[] {
  const position = messages.findLastIndex((message) => !ToolMessage.isInstance(message));
  const last = messages[position];
  // A graph may end on calls, for its caller to answer them in the next input. An input may also replace the messages.
  if (!AIMessage.isInstance(last) || !added.every(isMessage)) return [];
  const answers = [...messages.slice(position), ...added.map(asMessage)].filter(ToolMessage.isInstance);
  const finished = withPending.slice(position).filter(ToolMessage.isInstance);
  // With no valid call in a message, OpenAI's client sends the raw ones.
  const onlyRaw = !last.tool_calls?.length && last.additional_kwargs.tool_calls;
  return ((onlyRaw ? last.invalid_tool_calls : last.tool_calls) ?? []).flatMap(({ id, name }) => {
    if (!id || answers.some(({ tool_call_id }) => tool_call_id === id)) return [];
    const result = finished.find(({ tool_call_id }) => tool_call_id === id);
    return result ?? new ToolMessage({ status: 'error', name, tool_call_id: id, content: NO_RESULT });
  });
}

/** Undefined if the input is one value of any shape, as it is for an entrypoint. */
function inputFieldsOf(graph: Graph): string[] | undefined {
  const definition = 'builder' in graph && isRecord(graph.builder) ? graph.builder._inputDefinition : undefined;
  if (isRecord(definition)) return '__root__' in definition ? undefined : Object.keys(definition);
  return 'messages' in graph.channels ? Object.keys(graph.channels) : undefined;
}

/** Without a reducer, each input replaces the conversation. */
function keepsMessages({ channels }: Graph): boolean {
  const channel = Reflect.get(channels, 'messages');
  return 'operator' in channel || 'reducer' in channel;
}

function isMessages(input: Json): boolean {
  return Array.isArray(input) && input.length > 0 && input.every(isMessage);
}

function isMessage(value: unknown): boolean {
  try {
    return Boolean(asMessage(value));
  } catch {
    return false;
  }
}

function asMessage(value: unknown): unknown {
  return coerceMessageLikeToMessage(value as string);
}
