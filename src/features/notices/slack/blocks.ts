// An approval as a Block Kit message. All text in it is `plain_text` and escaped, so none can format, link or mention.
import type { Button, KnownBlock, SectionBlock } from '@slack/web-api';
import { escaped } from '../../../toolkits/slack/client.js';
import type { Notice } from '../notify.js';
import { type ACTIONS, buttonValue } from './button.js';
import { CUT, detailsOf, howToAnswer, quoted, type Subject } from './wording.js';

/** Slack refuses a section of over 3,000 characters, and a message whose blocks have over about 13,000 in all. */
const SECTION_CHARS = 2500;
/** Characters that show as nothing, or that reorder the text around them. */
const INVISIBLE = /[\p{Cf}\p{Zl}\p{Zp}]/gu;

/** Whether the message has room for all that the approval rests on. */
export function isShownWhole(subject: Subject): boolean {
  return linesOf(subject).every((line) => fitted(line).whole);
}

export function openBlocks(notice: Notice): KnownBlock[] {
  const button = (action: keyof typeof ACTIONS, text: string, style: Button['style']): Button => ({
    type: 'button',
    action_id: action,
    text: { type: 'plain_text', text },
    style,
    value: buttonValue(notice),
  });
  const approve = isShownWhole(notice) ? [button('perdure.approve', 'Approve', 'primary')] : [];
  return [
    ...[...linesOf(notice), ...howToAnswer(notice)].map(section),
    { type: 'actions', elements: [...approve, button('perdure.deny', 'Deny', 'danger')] },
  ];
}

export function decidedBlocks(subject: Subject, verdict: string): KnownBlock[] {
  return [...linesOf(subject), verdict].map(section);
}

/** What Slack shows in place of the blocks, as in a push notification. It is not yet escaped. */
export function headline({ rootSessionId, request }: Subject): string {
  return `Session ${quoted(rootSessionId)} asks for approval${request.tool === null ? '' : ` of "${request.tool}"`}.`;
}

function linesOf({ rootSessionId, request }: Subject): string[] {
  return [
    `Session ${quoted(rootSessionId)}: ${request.message}`,
    ...detailsOf(request).map(([label, json]) => `${label}: ${JSON.stringify(json)}`),
  ];
}

export function section(line: string): SectionBlock {
  return { type: 'section', text: { type: 'plain_text', text: fitted(line).text, emoji: false } };
}

/** Escaping makes text longer, so it is measured afterwards, and cut only between two characters of the original. */
function fitted(line: string): { text: string; whole: boolean } {
  let text = '';
  for (const char of line) {
    const shown = escaped(char).replace(INVISIBLE, asJsonEscape);
    if (text.length + shown.length > SECTION_CHARS) return { text: text + CUT, whole: false };
    text += shown;
  }
  return { text, whole: true };
}

function asJsonEscape(char: string): string {
  return char.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);
}
