import { type IncomingHttpHeaders, STATUS_CODES } from 'node:http';
import type { HttpReply } from '../net/request.js';
import { readableBody } from './readable.js';

export interface Answered extends HttpReply {
  /** Where the reply came from, after any redirects. */
  url: URL;
  redirected: boolean;
  /** A redirect led to another origin, so the credentials were left behind. */
  leftOrigin: boolean;
}

/** What the next request may need: where to go, when, and the version to name in `If-Match`. */
const NEEDED = ['location', 'link', 'etag', 'content-range', 'retry-after', 'operation-location'];
/** Paging has no standard headers, so they are known by a word, as in `X-Total-Count` and `X-Next-Page`. */
const PAGING = /(^|-)((total)?(pages?|count)|total|paging|pagination|cursor|next|continuation(token)?|has-more)(-|$)/;

/** The reply in words: its status, the headers that a model can use, and its body as text. */
export async function replyText(answered: Answered): Promise<string> {
  const { status, url, redirected, headers } = answered;
  const notes = [
    statusLine(status),
    redirected && `Redirected to: ${url.href}`,
    ...headerLines(headers),
    // Servers send it both after a write that worked and in place of one, as to a login page.
    status === 302 && 'The redirect was not followed. It does not say whether the request was carried out.',
  ];
  // The request has had its effect, so a body that cannot be read must not make it look failed.
  const body = await readableBody(answered, url).catch((error: Error) => `[${error.message}]`);
  return `${notes.filter(Boolean).join('\n')}\n\n${body}`.trim();
}

export function statusLine(status: number): string {
  return `${status} ${STATUS_CODES[status] ?? ''}`.trim();
}

function headerLines(headers: IncomingHttpHeaders): string[] {
  const names = [...NEEDED, ...Object.keys(headers).filter((name) => PAGING.test(name))];
  return names.filter((name) => headers[name]).map((name) => `${spelled(name)}: ${headers[name]}`);
}

/** Node gives the names in lower case. */
function spelled(name: string): string {
  return name === 'etag' ? 'ETag' : name.replace(/\b[a-z]/g, (letter) => letter.toUpperCase());
}
