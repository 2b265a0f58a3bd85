// An escape, a character class, a counted repeat, or a bracket that belongs to none of those.
const TOKEN = /\\[pPu]\{[^}]*\}|\\.|\[(?:\\.|[^\]\\])*\]|\{\d+(?:,\d*)?\}|[\]{}]/gsu;
const IN_CLASS = /\\[dws]-|-(?=\\[dws])|\\./gisu;
const NEEDLESS_ESCAPE = /^\\[^a-z\d]$/isu;

/**
 * The validator compiles patterns with the `u` flag, which refuses much that JavaScript otherwise takes, such as `\:` and
 * `[\w-.]`. This gives the same pattern in a spelling that the flag allows, or undefined if it knows of none.
 */
export function unicodePattern(pattern: string): string | undefined {
  if (compiles(pattern)) return pattern;
  const respelt = pattern.replace(TOKEN, (token) => {
    if (token.startsWith('[')) return token.replace(IN_CLASS, respellInClass);
    return token.length === 1 ? `\\${token}` : respellEscape(token);
  });
  return compiles(respelt) ? respelt : undefined;
}

/** A hyphen beside `\w` or the like is no range, but itself. */
function respellInClass(token: string): string {
  return token.startsWith('\\') && [...token].length === 2 ? respellEscape(token) : token.replace('-', '\\-');
}

function respellEscape(token: string): string {
  return NEEDLESS_ESCAPE.test(token) ? `\\u{${token.codePointAt(1)?.toString(16)}}` : token;
}

function compiles(pattern: string): boolean {
  try {
    return Boolean(new RegExp(pattern, 'u'));
  } catch {
    return false;
  }
}
