import { PerdureError } from '../kernel/errors.js';
import { canonicalHost, matchesHost, parseHostPattern, portOf } from './hosts.js';
import { rangeTest, specialRange } from './ranges.js';

export interface ProxySetting {
  /** The variable that names the proxy, as it is spelled in the environment. */
  variable: string;
  /** It may hold a password, so messages show only its `host`. */
  url: URL;
}

/**
 * The proxy that the environment names for `target`. Every kind of client asks here, so that all take the same route.
 * Variables are read on each call, since `.env` is loaded after this module.
 */
export function proxyFor(target: URL): ProxySetting | undefined {
  if (!/^https?:$/.test(target.protocol)) return undefined;
  const found = (target.protocol === 'https:' ? read('https_proxy') : undefined) ?? read('http_proxy');
  if (!found) return undefined;
  const host = canonicalHost(target.hostname) ?? '';
  const exemptions = read('no_proxy')?.value.split(/[,\s]+/) ?? [];
  if (isThisMachine(host) || exemptions.some((entry) => covers(entry, host, portOf(target)))) return undefined;
  return { variable: found.variable, url: parse(found.variable, found.value) };
}

/** Lower case comes first, as in curl and undici. An empty variable counts as unset. */
function read(name: string): { variable: string; value: string } | undefined {
  for (const variable of [name, name.toUpperCase()]) {
    const value = process.env[variable]?.trim();
    if (value) return { variable, value };
  }
  return undefined;
}

/** A server that listens everywhere is often addressed as 0.0.0.0, as in OLLAMA_HOST. */
function isThisMachine(host: string): boolean {
  return /(^|\.)localhost$/.test(host) || specialRange(host) === 'loopback' || host === '0.0.0.0' || host === '::';
}

/** A name covers itself and the names below it, with or without a leading dot. */
function covers(entry: string, host: string, port: number): boolean {
  try {
    if (entry.includes('/')) return rangeTest([entry])(host);
    const pattern = parseHostPattern(entry.replace(/^\*?\./, ''));
    return matchesHost(pattern, host, port) || matchesHost({ ...pattern, host: `*.${pattern.host}` }, host, port);
  } catch {
    // Other programs read this variable too, and may have their own kinds of entry.
    return false;
  }
}

function parse(variable: string, value: string): URL {
  const text = value.includes('://') ? value : `http://${value}`;
  const url = URL.canParse(text) ? new URL(text) : undefined;
  // After a bare "/", "?" or "#" in a password, what looks like the host and port is the user and part of the password.
  if (url && /^https?:$/.test(url.protocol) && url.pathname === '/' && !/[?#]/.test(text) && isDecodable(url))
    return url;
  const message = `${variable} is not the address of an HTTP proxy. Write it like http://proxy.example.com:3128 or http://user:password@proxy.example.com:3128, and percent-encode any "/", "?", "#" or "%" in the password.`;
  throw Object.assign(new PerdureError('invalid_config', message), { proxyVariable: variable });
}

function isDecodable({ username, password }: URL): boolean {
  try {
    decodeURIComponent(`${username}:${password}`);
    return true;
  } catch {
    return false;
  }
}
