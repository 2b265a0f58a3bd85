import { isUtf8 } from 'node:buffer';
import { charsetOf, decodeContent, decodeText } from './charset.js';

/** `problem` completes a sentence whose subject is the part. */
export type InlineText = { text: string } | { problem: string };

const TEXT_TYPE =
  /^(?:text\/[\w.+-]+|[\w.-]+\/[\w.+-]+\+(?:json|xml|yaml)|application\/(?:x-)?(?:json[l5]?|ndjson|jsonlines|xml|yaml|toml|csv|sql|graphql|javascript|typescript|sh))\s*(?:;|$)/i;
const DATA_URL = /^data:((?:[\w.+-]+\/[\w.+-]+)?)((?:;[^;,]{1,100}){0,8}),/i;
const PATH =
  /^(?:(?:\.{0,2}\/|~\/|file:|[A-Za-z]:\\)\S*|[\w./\\-]{1,255}\.(?:txt|md|[ct]sv|jsonl?|ya?ml|xml|html?|log))$/;
/** A word or a number, such as `test` or `2026`. Many are valid base64, but base64 seldom looks like one. */
const WORD = /^(?:[A-Z]?[a-z]+|[A-Z]+|\d+)$/;
/** What no text holds: control characters other than spacing and escape, and the mark of a failed decoding. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is looked for
const BINARY = /[\0-\x08\x0e-\x1a\x1c-\x1f\x7f-\x9f\ufffd]/;
/** Words this long do not decode to text by chance. */
const SURE_CHARS = 16;
/** Longer than the ids and hashes that a text file may consist of. */
const LONGEST_TOKEN_CHARS = 128;

const NOT_TEXT = {
  problem: 'is declared as text, but its bytes are not text, or hold a NUL. Give its real "mediaType".',
};
const AMBIGUOUS = { problem: 'could be either base64 or plain words. Send it as a data URL, or as a text part.' };

/**
 * The text of a file part whose `data` is a data URL, base64 or the text itself. Bytes are stored as base64, so those
 * last two can be told apart only by their look. Undefined if the file is of another type, or is given by its address.
 */
export function inlineText(data: string, mediaType: unknown): InlineText | undefined {
  const [head, inlineType, parameters = ''] = DATA_URL.exec(data) ?? [];
  const type = typeof mediaType === 'string' ? mediaType : head && (inlineType || 'text/plain');
  if (!type || !TEXT_TYPE.test(type) || /^https?:\/\/\S+$/.test(data)) return undefined;
  const charset = charsetOf(`${parameters};${type}`);
  if (head === undefined) return fromString(data, charset);
  const body = percentDecoded(data.slice(head.length));
  if (!/;base64$/i.test(parameters)) {
    const text = textOf(body, charset);
    return text === undefined ? NOT_TEXT : { text };
  }
  const encoded = body.toString('latin1');
  if (/[^\w+/=\s-]/.test(encoded)) return { problem: 'is a data URL whose base64 is not valid.' };
  const text = textOf(Buffer.from(encoded, 'base64'), charset);
  return text === undefined || text.includes('\0') ? NOT_TEXT : { text };
}

/** A form of `data` that is read back as exactly this text. */
export function textAsData(text: string): string {
  return `data:text/plain;charset=utf-8;base64,${Buffer.from(text).toString('base64')}`;
}

/** Undefined if there is no decoder for the bytes, as for ISO-2022-KR. */
function textOf(bytes: Buffer, charset: string | undefined): string | undefined {
  try {
    return charset ? decodeContent(bytes, `text/plain;charset=${charset}`) : decodeText(bytes);
  } catch {
    return undefined;
  }
}

function fromString(data: string, charset: string | undefined): InlineText {
  const encoded = /^[\w+/-]{60,100}\r?\n/.test(data) ? data.replace(/\r?\n/g, '') : data.trimEnd();
  const bytes = base64Bytes(encoded);
  if (!bytes)
    return PATH.test(data) ? { problem: 'looks like a path. To send a file, read it first.' } : { text: data };
  const text = textOf(bytes, charset);
  if (text === undefined) return NOT_TEXT;
  const padded = encoded.endsWith('=');
  if (WORD.test(encoded))
    return encoded.length % 4 === 0 && isUtf8(bytes) && !BINARY.test(text) ? AMBIGUOUS : { text: data };
  if (BINARY.test(text)) {
    const surelyText = encoded.length >= SURE_CHARS && isUtf8(bytes);
    if (!padded && !surelyText && encoded.length <= LONGEST_TOKEN_CHARS) return { text: data };
    // Surely bytes, and a stray control character does not make them any less a text.
    return text.includes('\0') || !(charset || isUtf8(bytes)) ? NOT_TEXT : { text };
  }
  if (padded || isUtf8(bytes)) return { text };
  if (encoded.length % 4 !== 0) return { text: data };
  return encoded.length >= SURE_CHARS ? { text } : AMBIGUOUS;
}

/** Undefined unless an encoder could have written exactly this. Node's decoder accepts anything. */
function base64Bytes(encoded: string): Buffer | undefined {
  if (encoded === '' || /[^\w+/=-]/.test(encoded)) return undefined;
  const bytes = Buffer.from(encoded, 'base64');
  const again = bytes.toString('base64');
  const standard = encoded.replaceAll('-', '+').replaceAll('_', '/');
  return standard === again || standard === again.replace(/==?$/, '') ? bytes : undefined;
}

/** Unlike `decodeURIComponent`, it takes any charset and leaves a lone `%` alone. */
function percentDecoded(text: string): Buffer {
  const bytes = Buffer.from(text).toString('latin1');
  return Buffer.from(
    bytes.replace(/%([\da-f]{2})/gi, (_escape, hex: string) => String.fromCharCode(Number.parseInt(hex, 16))),
    'latin1',
  );
}
