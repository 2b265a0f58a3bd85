import type { WebClient } from '@slack/web-api';
import { messageOf } from '../../../kernel/errors.js';
import type { Core } from '../../../runtime/core.js';
import { callSlack, escaped, slackClient } from '../../../toolkits/slack/client.js';
import { decidedBlocks, section } from './blocks.js';
import type { Outcome } from './click.js';
import type { Click } from './payload.js';
import type { SlackSettings } from './settings.js';

const REPLY_MS = 60_000;
const SHOWN_CHARS = 500;

/**
 * Shows in Slack what came of a click. It never rejects, since the answer stands either way. It calls the Web API, and
 * not the click's `response_url`, so that no payload chooses where the server connects.
 */
export async function replyToClick(core: Core, settings: SlackSettings, click: Click, outcome: Outcome): Promise<void> {
  const { channel, ts, member } = click;
  const { refusal, decided } = outcome;
  const signal = AbortSignal.timeout(REPLY_MS);

  async function attempt(what: string, call: (client: WebClient) => Promise<unknown>): Promise<void> {
    try {
      const client = await slackClient(settings, signal);
      await callSlack('unsafe', () => call(client), signal);
    } catch (error) {
      core.report(new Error(`After a click in Slack, ${what} failed. ${messageOf(error)}`));
    }
  }

  if (decided) {
    const blocks = decidedBlocks(decided.subject, decided.verdict);
    await attempt(`updating the message ${ts}`, ({ chat }) =>
      chat.update({ channel, ts, blocks, ...asText(decided.verdict) }),
    );
  }
  if (refusal !== undefined) {
    // This method has no `mrkdwn: false`, so only a block keeps the text from being formatted.
    const content = { blocks: [section(refusal)], ...asText(refusal) };
    await attempt(`telling ${member} of a refusal`, ({ chat }) =>
      chat.postEphemeral({ channel, user: member, ...content }),
    );
  }
}

/** Unless it is told otherwise, `chat.update` makes links and mentions of what looks like them. */
function asText(text: string): { text: string; parse: 'none'; link_names: false } {
  return { text: escaped(text.slice(0, SHOWN_CHARS)), parse: 'none', link_names: false };
}
