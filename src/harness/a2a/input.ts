import { inlineText, textAsData } from '../../net/inline-text.js';
import { isRecord, type Json, partsOf, partsProblem, toJson } from '../adapter.js';

const ANY_TYPE = 'application/octet-stream';

/** As for any agent, but A2A also takes a file of no stated type, and an address of any scheme, such as `gs://`. */
export function inputProblem(input: Json): string | undefined {
  if (!Array.isArray(input)) return undefined;
  const lenient = input.map((part): Json => {
    if (!isRecord(part) || (part.type !== 'file' && part.type !== 'image')) return part;
    if (/^[a-z][a-z\d+.-]*:\/\/\S+$/i.test(String(dataOf(part)))) return { type: 'text', text: 'An address.' };
    return partsProblem([part]) && part.mediaType === undefined ? { ...part, mediaType: ANY_TYPE } : part;
  });
  return partsProblem(lenient);
}

/** Gives each file in a list of parts its `data` and `mediaType`, however the caller wrote them. */
export function withPlainFiles(value: unknown): unknown {
  const json = toJson(value);
  if (!Array.isArray(json) || !partsOf(json)) return value;
  return json.map((part) => {
    if (!isRecord(part) || part.type === 'text') return part;
    const [read] = partsOf([part]) ?? [];
    if (read?.type !== 'file') return asTextFile({ ...part, data: dataOf(part) });
    return { ...read, mediaType: read.mediaType.endsWith('/*') ? undefined : read.mediaType };
  });
}

/** A text file, which a model would get as words, stays a file. A data URL of words is no address to fetch it from. */
function asTextFile(part: Record<string, unknown>): unknown {
  const [head, type] = /^data:([^;,]*)[^,]*(?<!;base64),/.exec(String(part.data)) ?? [];
  const file = head === undefined ? undefined : inlineText(String(part.data), part.mediaType);
  if (!file || !('text' in file)) return part;
  return { ...part, data: textAsData(file.text), mediaType: part.mediaType ?? (type || 'text/plain') };
}

function dataOf(part: Record<string, unknown>): unknown {
  return part.data ?? part.image ?? part.url;
}
