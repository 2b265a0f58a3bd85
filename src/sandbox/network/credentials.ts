import { Transform } from 'node:stream';
import { isRecord } from '../../kernel/json.js';
import { checkKeys, misconfigured } from '../../kernel/options.js';
import { credentialHeaders, credentialsSchema, secretsOf } from '../../net/credentials.js';
import type { NetworkGuard } from '../../net/guard.js';
import { canonicalHost, portOf } from '../../net/hosts.js';
import type { SandboxNetwork } from '../backend.js';

export interface Credential {
  origin: URL;
  /** With names in lower case. */
  headers: Record<string, string>;
  /** Each value, its last word, which is the token in `Bearer TOKEN`, and the other forms in which a server may echo it. */
  secrets: string[];
}

/** A shorter value is more likely a version or a flag, and masking it would spoil replies. */
const SHORTEST_SECRET = 8;

/** By the host and port that code writes after `http://`. No message here repeats a value. */
export function readCredentials({ credentials = {} }: SandboxNetwork, guard: NetworkGuard): Map<string, Credential> {
  const wrong = (problem: string): Error => misconfigured('Sandbox network', problem);
  if (!isRecord(credentials)) throw wrong('"credentials" must be an object of credentials by origin.');
  const byHost = new Map<string, Credential>();
  for (const [name, given] of Object.entries(credentials)) {
    const origin = URL.canParse(name) ? new URL(name) : undefined;
    if (!origin || !/^https?:$/.test(origin.protocol) || origin.href !== `${origin.origin}/` || name.includes('*'))
      throw wrong('each key of "credentials" must be one origin, like https://api.example.com.');
    guard.check(origin.hostname, portOf(origin));
    const subject = `Sandbox network, in the credentials for ${origin.origin}`;
    checkKeys(subject, given, ['bearer', 'basic', 'headers']);
    const parsed = credentialsSchema.safeParse(given).data;
    const headers = credentialHeaders(parsed ?? {});
    if (!parsed || Object.keys(headers).length === 0)
      throw misconfigured(subject, 'each value must be text on one line. Is a variable unset?');
    const whole = Object.values(headers).flatMap((value) => [value, value.slice(value.lastIndexOf(' ') + 1)]);
    const secrets = [...new Set([...whole, ...secretsOf(parsed)])];
    byHost.set(hostKey(origin), {
      origin,
      headers,
      secrets: secrets.filter(({ length }) => length >= SHORTEST_SECRET),
    });
  }
  return byHost;
}

export const hostKey = (url: URL): string => `${canonicalHost(url.hostname)}:${url.port}`;

/** Keeps the length, so that `Content-Length` stays true. */
export function mask(text: string, secrets: readonly string[]): string {
  return secrets.reduce((masked, secret) => masked.replaceAll(secret, '*'.repeat(secret.length)), text);
}

/** Masks secrets in a body, even across chunks. It holds back only what may be the start of one, so streams keep flowing. */
export function masking(secrets: readonly string[]): Transform {
  const longest = Math.max(0, ...secrets.map(({ length }) => length));
  let held = '';
  return new Transform({
    transform(chunk: Buffer, _encoding, done) {
      const text = mask(held + chunk.toString('latin1'), secrets);
      let end = Math.max(0, text.length - longest);
      while (end < text.length && !secrets.some((secret) => secret.startsWith(text.slice(end)))) end++;
      held = text.slice(end);
      done(null, Buffer.from(text.slice(0, end), 'latin1'));
    },
    flush: (done) => done(null, Buffer.from(held, 'latin1')),
  });
}
