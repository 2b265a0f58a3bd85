import { createHmac, timingSafeEqual } from 'node:crypto';

const WINDOW_SECONDS = 300;

/** Why an HTTP request cannot be taken as Slack's, if it cannot. `body` must be just as it was sent. */
export function whyNotFromSlack(secret: string, headers: Headers, body: string, nowMs: number): string | undefined {
  const time = headers.get('x-slack-request-timestamp') ?? '';
  const signature = headers.get('x-slack-signature');
  if (!signature || !/^\d+$/.test(time)) return 'It needs X-Slack-Signature and X-Slack-Request-Timestamp.';
  if (Math.abs(nowMs / 1000 - Number(time)) > WINDOW_SECONDS)
    return "Its timestamp is more than five minutes from this server's clock.";
  const expected = Buffer.from(`v0=${createHmac('sha256', secret).update(`v0:${time}:${body}`).digest('hex')}`);
  const given = Buffer.from(signature);
  if (given.length === expected.length && timingSafeEqual(given, expected)) return undefined;
  return 'Its signature does not match. Check that "signingSecret" (or SLACK_SIGNING_SECRET) is that of this Slack app.';
}
