import { messageOf } from '../../kernel/errors.js';
import { asText, toJson } from '../../kernel/json.js';
import type { AiSdkTool } from './types.js';

type ContentPart = { type: string; text?: string; mediaType?: string };

type ModelOutput =
  | { type: 'text' | 'json' | 'error-text' | 'error-json'; value: unknown }
  | { type: 'execution-denied'; reason?: string }
  | { type: 'content'; value: readonly ContentPart[] };

/** What `execute` gave. An async generator's last value is its result, and those before it only show progress. */
export async function lastValue(returned: unknown): Promise<unknown> {
  if (!(Symbol.asyncIterator in Object(returned))) return returned;
  let last: unknown;
  for await (last of returned as AsyncIterable<unknown>);
  return last;
}

/** The call's result, after the tool's `toModelOutput`. Throws if that makes an error of it. */
export async function resultFor(
  source: AiSdkTool,
  ran: { toolCallId: string; input: unknown; output: unknown },
): Promise<unknown> {
  if (!source.toModelOutput) return ran.output ?? null;
  let output: ModelOutput;
  try {
    output = Object(await source.toModelOutput(ran));
  } catch (cause) {
    return afterEffect(source, `The call ran, but its "toModelOutput" failed: ${messageOf(cause)}`, cause);
  }
  switch (output.type) {
    case 'text':
    case 'json':
      return output.value;
    case 'content':
      return output.value.map(textOf).join('\n');
    case 'error-text':
    case 'error-json':
      throw new Error(asText(toJson(output.value)));
    case 'execution-denied':
      throw new Error(output.reason ?? 'The call was denied.');
    default:
      return afterEffect(
        source,
        `The call ran, but its "toModelOutput" did not return an output such as { type: 'text', value }.`,
      );
  }
}

/** An error would free the key and the units of a call that has taken effect, so such a call gets the words as its result. */
function afterEffect({ once, spends }: AiSdkTool, message: string, cause?: unknown): string {
  if (once || spends) return message;
  throw new Error(message, cause === undefined ? undefined : { cause });
}

function textOf({ type, text, mediaType = type }: ContentPart): string {
  return type === 'text' ? (text ?? '') : `[A part of this result (${mediaType}) is left out, since it is not text.]`;
}
