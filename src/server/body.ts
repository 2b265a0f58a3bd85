import { invalid } from '../features/accept.js';
import { messageOf, PerdureError } from '../kernel/errors.js';
import type { InputLimits } from '../runtime/options.js';
import { HttpError } from './problem.js';

/** A request's body as JSON, within the limits. An empty body reads as `{}`. */
export async function readJson(request: Request, limits: InputLimits): Promise<unknown> {
  const text = await readText(request, limits.messageBytes);
  // The body's own braces are not part of the value that it carries.
  if (nestsDeeper(text, limits.jsonDepth + 1))
    throw new PerdureError('limit_exceeded', `The body is nested deeper than the limit of ${limits.jsonDepth} levels.`);
  try {
    return text === '' ? {} : JSON.parse(text);
  } catch (error) {
    // The parser quotes a few characters of the text, which could be too small a part of a secret to be scrubbed.
    throw invalid(`The body is not valid JSON: ${messageOf(error).replace(/(, )?(\.{3})?".*/s, '') || 'bad value'}.`);
  }
}

/** Stops reading as soon as the body is known to be too large. */
export async function readText(request: Request, maxBytes: number): Promise<string> {
  const tooLarge = (): HttpError =>
    new HttpError(413, 'limit_exceeded', `The body is larger than the limit of ${maxBytes} bytes.`);
  if (Number(request.headers.get('content-length')) > maxBytes) throw tooLarge();
  const reader = request.body?.getReader();
  const chunks: Uint8Array[] = [];
  for (let bytes = 0; reader; ) {
    const { done, value } = await reader.read().catch(() => {
      throw invalid('The connection closed before the whole body had arrived.');
    });
    if (done) break;
    bytes += value.length;
    if (bytes > maxBytes) throw tooLarge();
    chunks.push(value);
  }
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(Buffer.concat(chunks));
  } catch {
    throw invalid('The body is not valid UTF-8. Send uncompressed JSON.');
  }
}

/** Whether JSON text nests deeper than `limit`, found without building any of it. */
export function nestsDeeper(text: string, limit: number): boolean {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length && depth <= limit; index++) {
    const char = text[index];
    if (char === '"') inString = !inString;
    else if (inString) index += char === '\\' ? 1 : 0;
    else if (char === '[' || char === '{') depth += 1;
    else if (char === ']' || char === '}') depth -= 1;
  }
  return depth > limit;
}
