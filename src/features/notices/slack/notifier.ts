import { type Post, postText, slackClient, slackFailure } from '../../../toolkits/slack/client.js';
import type { Failure, Notice, Notifier } from '../notify.js';
import { headline, openBlocks } from './blocks.js';
import { mayAnswer } from './click.js';
import type { SlackSettings } from './settings.js';
import { plainWording } from './wording.js';

const RETRY_SECONDS = [5, 60, 300, 1800, 7200, 36_000];

/** Without settings it starts no notices, but takes up those of other workers, as the webhook's notifier does. */
export function slackNotifier(settings: SlackSettings | undefined): Notifier {
  async function send(notice: Notice, signal: AbortSignal): Promise<Failure | undefined> {
    if (!settings) return { problem: 'This worker has no Slack channel. Set PERDURE_SLACK_CHANNEL.' };
    const client = await slackClient(settings, signal);
    const post = async (content: Pick<Post, 'text' | 'blocks'>): Promise<Failure | undefined> => {
      try {
        await postText(client, { ...content, channel: settings.channel, key: notice.id, formatted: false });
        return undefined;
      } catch (error) {
        const { problem, outcome, retryAfterMs } = slackFailure(error);
        return { problem, final: outcome === 'refused', retryAfterMs };
      }
    };
    if (hasButtons(settings, notice)) {
      const failure = await post({ text: headline(notice), blocks: openBlocks(notice) });
      // Not all of Slack's limits on blocks are documented, and a notice without buttons is better than none.
      if (!failure?.final) return failure;
    }
    return post({ text: plainWording(notice) });
  }
  return { name: 'slack', enabled: settings !== undefined, retrySeconds: RETRY_SECONDS, send };
}

/** It goes by the settings, and not by whether this process serves HTTP, since another process may take the clicks. */
function hasButtons({ people }: SlackSettings, { request, tenant }: Notice): boolean {
  if (request.kind !== 'approval') return false;
  return [...people.values()].some((person) => person.tenant === tenant && mayAnswer(person));
}
