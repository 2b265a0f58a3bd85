import { requireBundled } from '../kernel/package.js';

/** Finds one kind of sensitive text. `length` confirms a match: given it and the character before, it says how much of it counts, or 0. */
export interface Detector {
  pattern: RegExp;
  length?(match: string, before: string): number;
}

const API_KEYS = [
  /sk-[\w-]{20,}/,
  /(?:[sr]k_(?:live|test)|whsec)_\w{16,}/,
  /(?:gh[pousr]|github_pat|npm|hf)_\w{30,}/,
  /(?:glpat|xox[abeprs]|xapp)-[\w-]{16,}/,
  /(?:AKIA|ASIA)[A-Z0-9]{16}(?![A-Z0-9])/,
  /AIza[\w-]{35}/,
  /(?:gsk_|xai-)[A-Za-z\d]{32,}/,
  /eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*/,
];
const SECRET_NAME =
  '(?:password|passwd|secret|(?:api|access|secret|private)[_-]?key|(?:access|auth|refresh)[_-]?token)';

/**
 * A letter of a script that puts no space before the next word, or between a word and its particles. In such text, only
 * the change of script shows where an address or a password begins and ends.
 */
const UNSPACED = String.raw`[[\p{L}\p{M}]&&[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}\p{sc=Tibetan}]]`;
const SPACED = String.raw`[[\p{L}\p{M}]--${UNSPACED}]`;
/** What such text has in place of a space. */
const WIDE_STOPS = '，。、；！？（）「」『』';

const MAILBOX = String.raw`[${SPACED}\p{N}._%+\-]`;
/** A mailbox that ends in an unspaced script cannot be told from the words before it, so they go with it. */
const UNSPACED_MAILBOX = `(?:(?<!${MAILBOX})${MAILBOX}{1,64})?(?<!${UNSPACED})${UNSPACED}{1,256}`;
const DOMAIN = String.raw`(?:[${SPACED}\p{N}\-]{1,63}\.){1,8}${SPACED}{2,24}`;
const UNSPACED_LETTER = new RegExp(UNSPACED, 'v');

let email: RegExp | undefined;

/** It takes milliseconds to build, which a program that redacts nothing should not pay. */
function emailPattern(): RegExp {
  // Only the registry's list shows where such a domain ends, or tells it from a mention such as `@张三.然后再说`.
  const tops = requireBundled<string[]>('tlds')
    .filter((name) => UNSPACED_LETTER.test(name))
    .sort((one, other) => other.length - one.length);
  const labels = String.raw`(?:[\p{L}\p{M}\p{N}\-]{1,63}\.){1,8}?`;
  const known = `${DOMAIN}|${SPACED}{2,24}|${tops.join('|')}`;
  // A private network may have any top-level domain. After a mailbox in an unspaced script, only a short one counts.
  const spaced = `(?<!${MAILBOX})${MAILBOX}{1,256}@(?:${DOMAIN}|${labels}(?:${known}|${UNSPACED}{2,24}))`;
  const unspaced = `${UNSPACED_MAILBOX}@(?:${DOMAIN}|${labels}(?:${known}|${UNSPACED}{2,3}(?!${UNSPACED})))`;
  return new RegExp(`${spaced}|${unspaced}`, 'gv');
}

const SHORTEST_SECRET_CHARS = 6;
const NAMED_SECRET = String.raw`(?<=${SECRET_NAME}\\?["']? ?[:=：] ?\\?["']?)(?!\[redacted)[^\s"'\\&,;${WIDE_STOPS}]{${SHORTEST_SECRET_CHARS},}`;

/** The name of a field whose whole value is a secret. */
export const SECRET_FIELD = new RegExp(`${SECRET_NAME}$`, 'i');

/**
 * In the order in which they run. Each takes linear time: either its length is bounded, or a look-behind lets it
 * start only where a run of its characters starts.
 */
export const DETECTORS = {
  secret: [
    { pattern: /-----BEGIN [A-Z ]{0,20}PRIVATE KEY[A-Z ]{0,6}-----[\s\S]*?(?:-----END [A-Z ]{0,40}-----|$)/g },
    { pattern: new RegExp(`(?<![\\w-])(?:${API_KEYS.map(({ source }) => source).join('|')})`, 'g') },
    {
      pattern: /(?<=\b(?:Bearer|Basic) )[\w.~+/=-]{16,}/g,
      length: (match) => (/^[a-z-]+\.?$/.test(match) ? 0 : match.length),
    },
    {
      pattern: new RegExp(
        String.raw`(?<=://[^\s:/@${WIDE_STOPS}]{0,64}:)(?!\[redacted)[^\s/@${WIDE_STOPS}]{1,128}(?=@)`,
        'g',
      ),
    },
    { pattern: new RegExp(NAMED_SECRET, 'gi'), length: secretLength },
  ],
  email: [
    {
      get pattern(): RegExp {
        email ??= emailPattern();
        return email;
      },
    },
  ],
  iban: [
    { pattern: /(?<![A-Za-z\d])[A-Z]{2}\d{2}(?: ?[A-Z\d]){11,30}(?![A-Za-z\d])/g, length: longestPassing(isIban) },
  ],
  card: [{ pattern: /(?<!\w|\d\.)[2-6]\d{3}(?:[ \u00a0-]?\d){9,15}(?!\w)/g, length: longestPassing(isCard) }],
  ssn: [{ pattern: /(?<![\w-])(?!000|666|9)\d{3}-(?!00)\d{2}-(?!0000)\d{4}(?![\w-])/g }],
  phone: [
    { pattern: /(?<![\w+])\+[1-9](?:[ .()-]{0,2}\d){7,14}(?!\w)/g },
    { pattern: /(?<![\w.-])(?:1[ .-])?(?:\([2-9]\d{2}\) ?|[2-9]\d{2}[.-])[2-9]\d{2}[.-]\d{4}(?![\w-])/g },
  ],
  ip: [{ pattern: /(?<![\w.])(?:(?:25[0-5]|2[0-4]\d|1?\d?\d)\.){3}(?:25[0-5]|2[0-4]\d|1?\d?\d)(?!\w|\.\d)/g }],
} satisfies Record<string, Detector[]>;

export type SensitiveKind = keyof typeof DETECTORS;

/** The text with the full-width forms of an address's or a number's characters made narrow. Its length is the same. */
export function narrowed(text: string): string {
  return text.replace(/[０-９Ａ-Ｚａ-ｚ＠．－＋＿\u3000]/g, (wide) => wide.normalize('NFKC'));
}

/** A secret in quotation marks is taken whole. One without them ends where a sentence in an unspaced script goes on. */
function secretLength(match: string, before: string): number {
  const change = match.search(UNSPACED_LETTER);
  return change >= SHORTEST_SECRET_CHARS && before !== '"' && before !== "'" ? change : match.length;
}

/** A number written in groups may run on into the next, as a card's does into its expiry date. */
function longestPassing(passes: (compact: string) => boolean): (match: string) => number {
  return (match) => {
    for (let end = match.length; end > 0; end--) {
      const endsGroup = /\w/.test(match.charAt(end - 1)) && !/\w/.test(match.charAt(end));
      if (endsGroup && passes(match.slice(0, end).replace(/\W/g, ''))) return end;
    }
    return 0;
  };
}

/** An issuer's prefix and length, and Luhn's checksum. */
function isCard(digits: string): boolean {
  if (!/^(?:4\d{12}|3[47]\d{13}|3[0689]\d{12}|(?:5[0-8]|2[2-7]|35)\d{14}|[46]\d{15}(?:\d{3})?)$/.test(digits))
    return false;
  const terms = [...digits].reverse().map((digit, place) => Number(digit) * (1 + (place % 2)));
  return terms.reduce((sum, term) => sum + (term > 9 ? term - 9 : term), 0) % 10 === 0;
}

/** ISO 13616: with its first four characters moved to the end and letters as 10 to 35, it leaves 1 when divided by 97. */
function isIban(text: string): boolean {
  const digits = [...text.slice(4), ...text.slice(0, 4)].map((character) => Number.parseInt(character, 36)).join('');
  return text.length >= 15 && BigInt(digits) % 97n === 1n;
}
