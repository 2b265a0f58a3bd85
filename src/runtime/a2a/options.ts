import { checkKeys, misconfigured } from '../../kernel/options.js';
import { NetworkGuard } from '../../net/guard.js';

export interface A2AOptions {
  /** Where clients reach the server, base path included. By default a card names the host that it was asked of. */
  url?: string;
  /** The hosts to which callers may have notifications pushed. Default `['*']`: the public internet. */
  pushHosts?: readonly string[];
  /** The private addresses, such as `10.0.0.0/8`, to which those hosts may lead. By default none. */
  privateAddresses?: readonly string[];
  /** The wait before each retry of a notification. */
  retrySeconds?: readonly number[];
}

const SUBJECT = 'createRuntime, in "a2a"';

export function checkA2AOptions(options: A2AOptions): void {
  checkKeys(SUBJECT, options, ['url', 'pushHosts', 'privateAddresses', 'retrySeconds']);
  const { url, retrySeconds = [] } = options;
  if (url !== undefined && !(/^https?:\/\//.test(url) && URL.canParse(url)))
    throw misconfigured(SUBJECT, '"url" must look like https://agents.example.com.');
  if (!Array.isArray(retrySeconds) || !retrySeconds.every((seconds) => Number.isFinite(seconds) && seconds >= 0))
    throw misconfigured(SUBJECT, '"retrySeconds" must be a list of numbers, none below 0.');
  pushGuard(options);
}

export function pushGuard({ pushHosts = ['*'], privateAddresses }: A2AOptions = {}): NetworkGuard {
  return new NetworkGuard(SUBJECT, { hosts: pushHosts, privateAddresses });
}
