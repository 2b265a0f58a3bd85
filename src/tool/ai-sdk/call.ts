import { toJson } from '../../kernel/json.js';
import { lazyFields } from '../../kernel/lazy.js';
import type { Turn } from '../../kernel/turn.js';
import { parseContext } from './schema.js';
import type { AiSdkTool } from './types.js';

/** Where a call stands in its turn. */
export interface CallPlace {
  turn: Turn;
  key: string;
}

/** What is read here of an agent's transcript. Only agents take these tools. */
interface Transcript {
  messages: readonly { role: string }[];
  turn: { calls: readonly { key: string; id: string }[] };
}

// A copy, so that a tool cannot change the transcript. Few tools read it, so it is made on demand.
const withMessages = lazyFields<() => unknown, { messages: unknown }>({ messages: (read) => read() });

/** The id that the model gave the call. It is in the log, so a crash or a wait does not change it. */
export function toolCallIdOf({ turn, key }: CallPlace): string {
  return (turn.state as Transcript).turn.calls.find((call) => call.key === key)?.id ?? key;
}

export function contextFor(name: string, { contextSchema }: AiSdkTool, context: unknown): unknown {
  return contextSchema ? parseContext(name, contextSchema, context) : context;
}

/** The second argument of `needsApproval` and `execute`. Release 6 of the SDK has `experimental_context`, and 7 `context`. */
export async function optionsFor(
  name: string,
  source: AiSdkTool,
  call: CallPlace & { context?: unknown },
): Promise<{ toolCallId: string }> {
  const toolCallId = toolCallIdOf(call);
  const { messages } = call.turn.state as Transcript;
  const reply = messages.findLastIndex(({ role }) => role === 'assistant');
  const before = messages.slice(0, Math.max(0, reply));
  const context = await contextFor(name, source, call.context);
  let copy: unknown;
  return withMessages({ toolCallId, context, experimental_context: context }, () => (copy ??= toJson(before)));
}
