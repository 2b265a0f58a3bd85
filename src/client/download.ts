import type { Http } from './http.js';

/** A body of JSON Lines, in pieces of any length. */
export async function* textOf(http: Http, path: string): AsyncGenerator<string> {
  const { body } = await http.open(path, 'text/plain');
  yield* piecesOf(body?.pipeThrough(new TextDecoderStream()));
}

/** A file's bytes, in pieces of any length. */
export async function* bytesOf(http: Http, path: string): AsyncGenerator<Uint8Array, void> {
  yield* piecesOf((await http.open(path, 'application/octet-stream')).body ?? undefined);
}

// Not every browser can iterate over a stream.
async function* piecesOf<Piece>(stream: ReadableStream<Piece> | undefined): AsyncGenerator<Piece, void> {
  const reader = stream?.getReader();
  try {
    for (let piece = await reader?.read(); piece?.done === false; piece = await reader?.read()) yield piece.value;
  } finally {
    await reader?.cancel().catch(() => {});
  }
}
