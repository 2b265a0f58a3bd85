import { checkKeys, misconfigured } from '../../kernel/options.js';
import { NetworkGuard } from '../../net/guard.js';
import type { A2AOptions } from '../../runtime/feature-options.js';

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
