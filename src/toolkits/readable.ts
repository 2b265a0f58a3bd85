import type { HtmlToTextOptions } from 'html-to-text';
import { decodeContent } from '../net/charset.js';
import type { HttpReply } from '../net/request.js';
import { interruptible } from './deadline.js';

const TEXTUAL = /^text\/|[/+](json|xml|yaml|javascript|x-ndjson|x-www-form-urlencoded)$/;
const UNSEEN = ['head', 'title', 'script', 'style', 'template', 'noscript', 'svg', 'img', '[hidden]'];
const HEADINGS = ['h1', 'h2', 'h3', 'h4', 'h5', 'h6'];
/** Without marks, 10³ would read as 103, and an old price would run into the new one. */
const MARKS: [selector: string, prefix: string, suffix: string][] = [
  ['sup', '^(', ')'],
  ['sub', '_(', ')'],
  ['del', '~~', '~~'],
  ['s', '~~', '~~'],
  ['strike', '~~', '~~'],
];
const SNIFF_BYTES = 1024;

/** A reply's body as a model can read it: a page as its text, other text as it is, and anything else as a note. */
export async function readableBody({ headers, body, cut }: HttpReply, url: URL): Promise<string> {
  const mediaType = headers['content-type'] ?? '';
  const [type = ''] = mediaType.toLowerCase().split(/\s*;/);
  const start = body.toString('latin1', 0, SNIFF_BYTES);
  if (body.length === 0) return '';
  if (!TEXTUAL.test(type) && (/^(image|audio|video|font)\/|\/pdf$/.test(type) || start.includes('\0')))
    return `[${cut ? 'Over ' : ''}${body.length} bytes of ${type || 'binary data'}, which cannot be shown as text.]`;

  const isPage = type ? /^text\/html$|xhtml/.test(type) : /^\s*<(!doctype html|html)/i.test(start);
  const text = decodeContent(body, mediaType);
  const note = cut ? `\n[Cut off after ${body.length} bytes.]` : '';
  return (isPage ? await pageText(text, url) : text) + note;
}

async function pageText(html: string, url: URL): Promise<string> {
  const { convert } = await import('html-to-text');
  const pathRewrite = (href: string): string => (URL.canParse(href, url.href) ? new URL(href, url).href : href);
  const options: HtmlToTextOptions = {
    wordwrap: false,
    limits: { maxDepth: 200 },
    selectors: [
      ...UNSEEN.map((selector) => ({ selector, format: 'skip' })),
      ...HEADINGS.map((selector) => ({ selector, options: { uppercase: false } })),
      { selector: 'a', options: { pathRewrite, hideLinkHrefIfSameAsText: true } },
      ...MARKS.map(([selector, prefix, suffix]) => ({
        selector,
        format: 'inlineSurround',
        options: { prefix, suffix },
      })),
      // Padded columns would spend tokens on spaces.
      ...['tr', 'dt', 'dd'].map((selector) => ({
        selector,
        format: 'block',
        options: { leadingLineBreaks: 1, trailingLineBreaks: 1 },
      })),
      ...['td', 'th'].map((selector) => ({ selector, format: 'inlineSurround', options: { prefix: ' | ' } })),
    ],
  };
  return interruptible('The page is too tangled to be read.', () => {
    const title = /<title[^<>]*>([^<]*)/i.exec(html)?.[1] ?? '';
    return [convert(title, options), convert(html, options)].filter(Boolean).join('\n\n').trim();
  });
}
