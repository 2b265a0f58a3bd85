// JSON Lines has no registered type, and clients try to parse any that has "json" in it as one value.
export const JSON_LINES = 'text/plain';

/** Reads the store at the reader's pace. A failure cuts the body off before its last line, which the reader notices. */
export function download(
  pieces: AsyncGenerator<string | Buffer>,
  filename: string | undefined,
  type: string = JSON_LINES,
): Response {
  const body = new ReadableStream({
    async pull(controller) {
      const { done, value } = await pieces.next();
      if (done) controller.close();
      else controller.enqueue(Buffer.from(value));
    },
    cancel: async () => void (await pieces.return(undefined)),
  });
  return new Response(body, {
    headers: {
      'content-type': type.startsWith('text/') ? `${type}; charset=utf-8` : type,
      'content-disposition': filename === undefined ? 'attachment' : `attachment; filename="${filename}"`,
      'x-content-type-options': 'nosniff',
    },
  });
}
