import type { NetworkRules } from '../../net/guard.js';
import type { ToolkitOptions } from '../options.js';

export interface BrowserToolsOptions
  extends Omit<ToolkitOptions, 'name' | 'overrides'>,
    Pick<NetworkRules, 'privateAddresses'> {
  /** All that pages may load from, as in `https://example.com` or `https://*.example.com`. `*` is the public internet. */
  origins: readonly string[];
  /** The tools to offer, as in `browser_navigate`. Default all that are safe to offer. */
  tools?: readonly string[];
  /** By default Chromium or Chrome on the `PATH`, or else the one that Playwright installed. */
  executablePath?: string;
  /** Chromium's own sandbox, which cannot run as root or in most containers. Default true. */
  sandbox?: boolean;
  /** How long a session keeps its pages and cookies without using them. Default 600. */
  idleSeconds?: number;
  /** The most sessions that have pages open. Past it, the one that has been idle longest loses them. Default 16. */
  maxSessions?: number;
}
