import { isIP } from 'node:net';

export interface HostPattern {
  /** A name or an address as `canonicalHost` gives it, `*.` and a name, or `*`. */
  host: string;
  /** Without one, any port. */
  port?: number;
}

/**
 * The one spelling of a host: lower case, punycode, no final dot, no brackets, and an address in its usual form, so
 * that `0x7f.1` is `127.0.0.1`. It is `undefined` for text that is more or less than a host.
 */
export function canonicalHost(text: string): string | undefined {
  const host = isIP(text) === 6 ? `[${text}]` : text;
  if (!/^(\[[\da-f:.]+\]|[^\s/\\?#@:*%[\]]+)$/i.test(host) || !URL.canParse(`http://${host}`)) return undefined;
  const canonical = new URL(`http://${host}`).hostname.replace(/^\[|[\].]$/g, '');
  return isIP(canonical) || /^[\w-]+(\.[\w-]+)*$/.test(canonical) ? canonical : undefined;
}

/** Reads `example.com`, `*.example.com`, `*`, `192.0.2.1` or `[::1]`, each with an optional `:port`. */
export function parseHostPattern(text: string): HostPattern {
  const [, name = text, port] = (isIP(text) === 6 ? null : /^(.+):(\d{1,5})$/.exec(text)) ?? [];
  const wildcard = name.startsWith('*.') ? '*.' : '';
  const host = name === '*' ? name : canonicalHost(name.slice(wildcard.length));
  if (!host || (wildcard && isIP(host)) || Number(port) > 65_535)
    throw new Error(`"${text}" is not a host. Write it like example.com, *.example.com or example.com:8443`);
  return { host: wildcard + host, port: port === undefined ? undefined : Number(port) };
}

/** `*.example.com` covers the names below `example.com`, and not that name itself. `host` must be canonical. */
export function matchesHost(pattern: HostPattern, host: string, port: number): boolean {
  if (pattern.port !== undefined && pattern.port !== port) return false;
  if (pattern.host.startsWith('*')) return host.endsWith(pattern.host.slice(1));
  return host === pattern.host;
}

export function portOf(url: URL): number {
  return Number(url.port || (url.protocol === 'https:' ? 443 : 80));
}
