import { answerClick } from '../../features/notices/slack/click.js';
import { clickOf } from '../../features/notices/slack/payload.js';
import { replyToClick } from '../../features/notices/slack/reply.js';
import { whyNotFromSlack } from '../../features/notices/slack/signature.js';
import { PerdureError } from '../../kernel/errors.js';
import { readText } from '../body.js';
import { type PublicCall, publicRoute, type Route } from '../route.js';

/** A click carries a copy of its message. The runtime's limit on messages does not apply, since it may be set lower. */
const BODY_BYTES = 512 * 1024;

/** Slack has no key. Its signature says that the click is real, and `people` says what the clicker may do. */
export const slackRoute: Route = publicRoute({
  method: 'POST',
  path: '/v1/slack/interactions',
  summary: "Where Slack posts a click on a notice's Approve or Deny button. It must have Slack's signature.",
  signed: true,
  handle,
});

async function handle({ request, server: { core, slack } }: PublicCall): Promise<Response> {
  if (!slack?.signingSecret)
    throw new PerdureError(
      'not_found',
      'This server takes no clicks from Slack. Give it the "slack" option of its workers, or their PERDURE_SLACK_CHANNEL, SLACK_BOT_TOKEN, SLACK_SIGNING_SECRET and PERDURE_SLACK_PEOPLE.',
    );
  const body = await readText(request, BODY_BYTES);
  const form = new URLSearchParams(body);
  // Slack's check of the certificate is not signed, so nothing else in its body is read.
  if (form.get('ssl_check') === '1') return new Response();
  const why = whyNotFromSlack(slack.signingSecret, request.headers, body, Date.now());
  if (why) throw new PerdureError('unauthorized', `The request is not known to be from Slack. ${why}`);
  const click = clickOf(form);
  if (!click) return new Response();
  const outcome = await answerClick(core, slack, click);
  // Slack allows three seconds for the response, so that waits for the store but not for calls back to Slack.
  void replyToClick(core, slack, click, outcome);
  return new Response();
}
