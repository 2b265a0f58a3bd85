import { z } from 'zod';
import { spellingsOf } from './redaction.js';

/** Added to requests out of the model's sight. The values are kept out of results and the log. */
export interface Credentials {
  bearer?: string;
  basic?: { user: string; password: string };
  headers?: Readonly<Record<string, string>>;
  query?: Readonly<Record<string, string>>;
}

/** Trimmed, since a secret that was read from a file often ends in a line break. */
export const headerValue = z
  .string()
  .trim()
  .regex(/^[\t\x20-\x7e]+$/, 'it must not be empty, and can hold only printable ASCII');

export const credentialsSchema = z.strictObject({
  bearer: headerValue.optional(),
  basic: z.strictObject({ user: z.string(), password: z.string() }).optional(),
  headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/), headerValue).optional(),
  query: z.record(z.string(), z.string().min(1)).optional(),
});

/** Names are in lower case. */
export function credentialHeaders({ bearer, basic, headers = {} }: Credentials): Record<string, string> {
  return {
    ...(bearer && { authorization: `Bearer ${bearer}` }),
    ...(basic && { authorization: `Basic ${Buffer.from(`${basic.user}:${basic.password}`).toString('base64')}` }),
    ...Object.fromEntries(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value])),
  };
}

/** A copy of `url` with the credentials' parameters, in place of any that have their names. */
export function withCredentialQuery(url: URL, { query = {} }: Credentials): URL {
  const own = Object.entries(query).map((pair) => pair.map(encodeURIComponent).join('='));
  return rewriteQuery(url, (name) => !Object.hasOwn(query, name), own);
}

/** A copy of `url` without the credentials' values: a redirect often repeats the query that it was asked with. */
export function withoutCredentialQuery(url: URL, { query = {} }: Credentials): URL {
  return rewriteQuery(url, (_name, value) => !Object.values(query).includes(value), []);
}

/** Works on the text, since `searchParams` would encode the other parameters anew. */
function rewriteQuery(url: URL, keep: (name: string, value: string) => boolean, added: string[]): URL {
  const pairs = url.search.slice(1).split('&');
  const kept = pairs.filter((pair) => pair && [...new URLSearchParams(pair)].every((entry) => keep(...entry)));
  return Object.assign(new URL(url), { search: [...kept, ...added].join('&') });
}

/** Each secret, in the forms in which a server may echo it. */
export function secretsOf(credentials: Credentials): string[] {
  const { basic, query = {} } = credentials;
  // In "Bearer abc" the secret is "abc". Some services take the key as the user, with no password.
  const tokens = Object.values(credentialHeaders(credentials)).map((value) => value.replace(/^[a-z]+ +/i, ''));
  const values = [...tokens, ...Object.values(query), ...(basic ? [basic.password || basic.user] : [])];
  return values.flatMap(spellingsOf);
}
