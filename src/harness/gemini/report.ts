import type { Interactions } from '@google/genai';
import { tryJson } from '../adapter.js';

type Media = Exclude<Interactions.Content, { type: 'text' }>;
type File = { filename: string; mediaType: string; data: string };

export interface Report {
  /** Markdown, with a link where each file stood, and a list of the sources that it does not link to itself. */
  text: string;
  files: File[];
  /** Google's own annotations, each with the passage that it is about. */
  citations: (Interactions.Annotation & { passage: string })[];
}

interface Reading {
  /** All that the job said is its answer. Otherwise what it said before its last tool call was only commentary. */
  whole: boolean;
  /** Sets the names of this job's files apart from those of the session's other jobs. */
  mark: string;
}

/** The steps since the job's input. */
export function stepsOf({ steps = [] }: Interactions.Interaction): Interactions.Step[] {
  return steps.slice(steps.findLastIndex(({ type }) => type === 'user_input') + 1);
}

/** The SDK's own `output_text` has only the text after the last image, and none of its citations. */
export function reportOf(job: Interactions.Interaction, { whole, mark }: Reading): Report {
  const messages = messagesOf(job);
  const first = whole ? 0 : messages.findLastIndex((message) => message.some(({ type }) => type === 'text'));
  const report: Report = { text: '', files: [], citations: [] };
  for (const [index, message] of messages.entries()) {
    let inText = false;
    for (const content of message) {
      const shown = content.type === 'text' ? content.text : linkTo(content, mark, report.files);
      if (index < first || !shown) continue;
      const runsOn = inText && content.type === 'text';
      report.text = runsOn ? report.text + shown : inNewParagraph(report.text, shown);
      inText = content.type === 'text';
      if (content.type === 'text') report.citations.push(...citationsOf(content));
    }
  }
  // An answer in JSON, which `response_format` asks for, must still parse.
  const said = messages.slice(Math.max(0, first)).flat();
  const words = said.map((content) => (content.type === 'text' ? content.text : '')).join('');
  return { ...report, text: tryJson(words) === undefined ? withSources(report) : words };
}

/** What the job said, in stretches between its tool calls. */
function messagesOf(job: Interactions.Interaction): Interactions.Content[][] {
  const messages: Interactions.Content[][] = [[]];
  for (const step of stepsOf(job)) {
    if (step.type === 'model_output') messages.at(-1)?.push(...(step.content ?? []));
    else if (step.type !== 'thought') messages.push([]);
  }
  return messages;
}

/** Adds the file to `files` if it came as bytes. */
function linkTo({ type, data, uri, mime_type: given }: Media, mark: string, files: File[]): string {
  const link = (target: string): string => `${type === 'image' ? '!' : ''}[${type}](${target})`;
  if (!data) return uri ? link(escapeUrl(uri)) : '';
  const mediaType = given ?? (data.startsWith('iVBORw0KGgo') ? 'image/png' : 'application/octet-stream');
  const ending = /^\w+\/(\w+)(?:[+;]|$)/.exec(mediaType)?.[1] ?? 'bin';
  const filename = `${type}-${mark}-${files.length + 1}.${ending}`;
  files.push({ filename, mediaType, data });
  return link(filename);
}

function citationsOf({ text, annotations = [] }: Interactions.TextContent): Report['citations'] {
  // Google counts in bytes.
  const bytes = Buffer.from(text ?? '');
  return annotations
    .filter(({ type }) => type.endsWith('_citation'))
    .map((each) => ({ ...each, passage: bytes.toString('utf8', each.start_index ?? 0, each.end_index ?? 0) }));
}

function withSources({ text, citations }: Report): string {
  const linked = new Set(text.match(/https?:\/\/[^\s<>()[\]]+/g));
  const lines = new Map<string, string>();
  for (const citation of citations) {
    const { title, url } = sourceOf(citation);
    const id = url ?? title;
    if (!id || linked.has(id) || lines.has(id)) continue;
    const label = (title || id).replace(/\s+/g, ' ').replace(/[[\]\\]/g, '\\$&');
    lines.set(id, url ? `- [${label}](${escapeUrl(url)})` : `- ${label}`);
  }
  return lines.size === 0 ? text : inNewParagraph(text, `Sources:\n\n${[...lines.values()].join('\n')}`);
}

function sourceOf(citation: Interactions.Annotation): { title?: string; url?: string } {
  if (citation.type === 'url_citation') return citation;
  if (citation.type === 'place_citation') return { title: citation.name, url: citation.url };
  if (citation.type !== 'file_citation') return {};
  const { file_name: name, document_uri: uri, page_number: page } = citation;
  return { title: `${name ?? uri ?? 'A file'}${page === undefined ? '' : `, page ${page}`}` };
}

function inNewParagraph(text: string, more: string): string {
  return text ? `${text.trimEnd()}\n\n${more.replace(/^\n+/, '')}` : more;
}

/** These characters would end a Markdown link. */
function escapeUrl(url: string): string {
  return url.replaceAll('(', '%28').replaceAll(')', '%29').replaceAll(' ', '%20');
}
