const LAST_WORD = /(^|[^a-z])((api)?key|token|secret|pass(word|wd)?|pat|bearer|auth(orization)?|cookie)$/i;
/** As in `PGPASSWORD` and `MYSQL_PWD`. `PWD` alone is a folder. */
const PASSWORD = /(passw(or)?d|_pwd)$/i;
const URL_PASSWORD = /^[a-z][\w+.-]*:\/\/[^/:@]*:([^/]+)@/i;

/** Goes by the last word, so `apiKey` and `GITHUB_TOKEN` name secrets, and `maxTokens` and `KEY_FILE` do not. */
export function isSecretName(name: string): boolean {
  return PASSWORD.test(name) || LAST_WORD.test(name.replace(/([a-z])([A-Z])/g, '$1_$2'));
}

/** In `Bearer abc` the secret is `abc`, which a server may echo alone. */
export function withoutScheme(value: string): string {
  return value.replace(/^\s*(bearer|basic|token) +/i, '').trim();
}

export function urlPassword(text: string): string | undefined {
  return URL_PASSWORD.exec(text)?.[1];
}
