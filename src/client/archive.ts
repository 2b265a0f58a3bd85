import type { Imported, ImportOptions } from '../runtime/import.js';
import { type Http, segment, withQuery } from './http.js';

/** The text of an export, in pieces. Exports of several sessions follow one another, which an import accepts. */
export async function* download(http: Http, ids: readonly string[] | undefined): AsyncGenerator<string> {
  for (const path of ids ? [...new Set(ids)].map((id) => `/v1/sessions/${segment(id)}/export`) : ['/v1/export'])
    yield* textOf(http, path);
}

/** A body of JSON Lines, in pieces of any length. */
export async function* textOf(http: Http, path: string): AsyncGenerator<string> {
  const { body } = await http.send(path, {}, 'text/plain');
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  try {
    for (let piece = await reader?.read(); piece?.done === false; piece = await reader?.read()) yield piece.value;
  } finally {
    await reader?.cancel().catch(() => {});
  }
}

/** It is tried once: a second try would store transcripts twice. */
export async function upload(
  http: Http,
  content: string | Uint8Array,
  { agent, id, by }: ImportOptions,
): Promise<Imported> {
  const body = typeof content === 'string' ? content : new Uint8Array(content);
  return JSON.parse(
    await (await http.send(withQuery('/v1/import', { agent, id, by }), { method: 'POST', body })).text(),
  );
}
