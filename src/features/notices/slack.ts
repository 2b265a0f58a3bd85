import { checkKeys, misconfigured } from '../../kernel/options.js';
import type { SlackNoticeOptions } from '../../runtime/feature-options.js';
import { CHANNEL_ID, postText, slackClient, slackFailure, slackToken } from '../../toolkits/slack/client.js';
import type { Failure, Notice, Notifier } from './notify.js';

const SUBJECT = 'Slack notices';
const RETRY_SECONDS = [5, 60, 300, 1800, 7200, 36_000];
const SHOWN_CHARS = 1500;

/** The option, or else what the environment says, checked and with its token. */
export function slackNoticeOptionsOf(given: SlackNoticeOptions | undefined): SlackNoticeOptions | undefined {
  const channel = process.env.PERDURE_SLACK_CHANNEL;
  const options = given ?? (channel ? { channel } : undefined);
  if (!options) return undefined;
  checkKeys(SUBJECT, options, ['channel', 'token', 'apiUrl']);
  if (!CHANNEL_ID.test(options.channel))
    throw misconfigured(SUBJECT, '"channel" (or PERDURE_SLACK_CHANNEL) must be an id, like C0123456789.');
  return { ...options, token: slackToken(SUBJECT, options) };
}

/** Without options it starts no notices, but takes up those of other workers, as the webhook's notifier does. */
export function slackNotifier(options: SlackNoticeOptions | undefined): Notifier {
  async function send(notice: Notice, signal: AbortSignal): Promise<Failure | undefined> {
    if (!options) return { problem: 'This worker has no Slack channel. Set PERDURE_SLACK_CHANNEL.' };
    const client = await slackClient(options, signal);
    try {
      await postText(client, { channel: options.channel, text: wording(notice), key: notice.id, formatted: false });
      return undefined;
    } catch (error) {
      const { problem, outcome, retryAfterMs } = slackFailure(error);
      return { problem, final: outcome === 'refused', retryAfterMs };
    }
  }
  return { name: 'slack', enabled: options !== undefined, retrySeconds: RETRY_SECONDS, send };
}

function wording({ tenant, rootSessionId, request }: Notice): string {
  const { id, kind, message, args, expiresAt } = request;
  const target = [rootSessionId, id, ...(tenant === 'default' ? [] : ['--tenant', tenant])].map(quoted).join(' ');
  if (kind === 'code_changed')
    return [
      `Session ${quoted(rootSessionId)} is held because its code changed: ${shortened(message)}`,
      'It goes on by itself once the code is rolled back or mended. Or decide:',
      `To replay it now: perdure answer ${target} --decision retry`,
      `To go on with the new code, which may repeat an effect: perdure approve ${target}`,
      `To fail the turn: perdure deny ${target}`,
    ].join('\n');
  const lines = [
    `Session ${quoted(rootSessionId)} is waiting: ${shortened(message)}`,
    args !== null && `Arguments: ${shortened(JSON.stringify(args))}`,
    expiresAt !== undefined && `It expires at ${new Date(expiresAt).toISOString()}.`,
    kind === 'approval' ? `perdure approve ${target}\nperdure deny ${target}` : `perdure answer ${target} --decision …`,
  ];
  return lines.filter(Boolean).join('\n');
}

function shortened(text: string): string {
  return text.length > SHOWN_CHARS ? `${text.slice(0, SHOWN_CHARS)}… (cut: read all of it before you answer)` : text;
}

/** People paste these commands into a shell, and callers choose sessions' ids. */
function quoted(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
