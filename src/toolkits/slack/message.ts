import { isRecord } from '../../kernel/json.js';

type Node = Record<string, unknown>;

/**
 * The fields of a block that a reader sees, in the order of reading. Slack keeps adding kinds of block, and these names
 * recur in them. Others hold ids, menus and the values that buttons send.
 */
const SEEN = [
  'title',
  'rich_text_title',
  'subtitle',
  'label',
  'caption',
  'text',
  'body',
  'description',
  'details',
  'output',
  'fields',
  'elements',
  'child_blocks',
  'tasks',
  'items',
  'block',
  'accessory',
  'actions',
];

/** All that a reader sees of a message. Apps often leave `text` empty, or put only a summary there. */
export function messageText(message: object): string | undefined {
  const { text, blocks, attachments, files }: Node = { ...message };
  const own = unescaped(text);
  const parts = [
    ...nodesOf(blocks).flatMap((block) => (repeats(block, own) ? [] : blockText(block))),
    ...nodesOf(attachments).map(attachmentText),
    ...nodesOf(files).map(fileText),
  ];
  return lines([own, ...parts]) || (text === '' ? '' : undefined);
}

/** Slack keeps what a person types twice: as `text`, and as rich text with other marks for its styles and lists. */
function repeats(block: Node, text: string): boolean {
  if (block.type !== 'rich_text') return blockText(block) === text;
  return text !== '' && wordsOf(block).every((words) => text.includes(words));
}

function wordsOf({ type, text, elements }: Node): string[] {
  if (type === 'text' && typeof text === 'string') return text.split(/\s+/);
  return nodesOf(elements).flatMap(wordsOf);
}

function blockText(block: unknown): string {
  if (typeof block === 'string') return block;
  if (Array.isArray(block)) return lines(block.map(blockText));
  if (!isRecord(block)) return '';
  const inline = (): string => nodesOf(block.elements).map(inlineText).join('');
  switch (block.type) {
    case 'mrkdwn':
    case 'plain_text':
      return unescaped(block.text);
    case 'raw_number':
      return String(block.text ?? block.value);
    case 'rich_text_section':
      return inline().trimEnd();
    case 'rich_text_quote':
      return inline().replace(/^/gm, '> ');
    case 'rich_text_preformatted':
      return `\`\`\`${inline()}\`\`\``;
    case 'rich_text_list':
      return lines(nodesOf(block.elements).map((item) => `- ${blockText(item)}`));
    case 'image':
      return `[Image: ${blockText(block.title) || block.alt_text}]`;
    case 'button':
      return `[Button: ${linked(blockText(block.text), block.url)}]`;
    case 'data_visualization':
      return `[Chart: ${block.title}] ${JSON.stringify(block.chart)}`;
    default:
      return lines([...SEEN.map((field) => blockText(block[field])), ...listOf(block.rows).map(rowText)]);
  }
}

function rowText(row: unknown): string {
  return Array.isArray(row) ? row.map(blockText).join(' | ') : blockText(row);
}

/** In the spelling that a message's `text` has. */
function inlineText({ type, text, url, name, range, fallback, value, ...ids }: Node): string {
  if (type === 'emoji') return `:${name}:`;
  if (type === 'user') return `<@${ids.user_id}>`;
  if (type === 'channel') return `<#${ids.channel_id}>`;
  if (type === 'usergroup') return `<!subteam^${ids.usergroup_id}>`;
  if (type === 'broadcast') return `<!${range}>`;
  return linked(String(text ?? fallback ?? value ?? ''), url);
}

function attachmentText(attachment: Node): string {
  const { pretext, author_name, title, title_link, text, fields, blocks, files, footer, fallback } = attachment;
  const content = lines([
    linked(unescaped(title), title_link),
    unescaped(text),
    ...nodesOf(fields).map((field) => [field.title, field.value].map(unescaped).filter(Boolean).join(': ')),
    blockText(blocks),
    ...nodesOf(files).map(fileText),
  ]);
  const whole = lines([unescaped(pretext), unescaped(author_name), content || unescaped(fallback), unescaped(footer)]);
  // A shared message or a link's preview is an attachment too, and must not pass for the sender's own words.
  return whole && `[Attachment]\n${whole}`;
}

/** The file is not downloaded. Slack includes the text of an email, and the start of a snippet. */
function fileText(file: Node): string {
  const { name, title, mimetype, permalink, plain_text, preview } = file;
  // One that was deleted, or that the plan hides, has only an id.
  const facts = [...new Set([title, name, mimetype, permalink])].filter(Boolean).join(', ') || 'not available';
  const isCut = !plain_text && (file.preview_is_truncated === true || Number(file.lines_more) > 0);
  return lines([`[File: ${facts}]`, String(plain_text || preview || ''), isCut ? '[The file goes on.]' : '']);
}

function linked(label: string, url: unknown): string {
  if (typeof url !== 'string' || !url) return label;
  return label ? `<${url}|${label}>` : `<${url}>`;
}

function unescaped(text: unknown): string {
  const plain = String(text ?? '');
  return plain.replaceAll('&lt;', '<').replaceAll('&gt;', '>').replaceAll('&amp;', '&');
}

function lines(parts: string[]): string {
  return parts.filter(Boolean).join('\n');
}

function listOf(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

function nodesOf(value: unknown): Node[] {
  return listOf(value).filter(isRecord);
}
