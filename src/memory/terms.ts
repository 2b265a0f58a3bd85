import { stemmer } from 'stemmer';

const LONGEST_TERM = 64;
const MOST_QUERY_TERMS = 100;

/** Scripts that put no space between a word and the next, or between a word and its particles. */
const UNSPACED = String.raw`\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}ー\p{sc=Hangul}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmer}\p{sc=Myanmar}`;
const TOKEN = new RegExp(
  String.raw`([${UNSPACED}]+)|\p{Extended_Pictographic}|[\p{L}\p{N}](?<![${UNSPACED}])(?:(?![${UNSPACED}])[\p{L}\p{N}\p{M}])*`,
  'gu',
);

/** English function words, and what is left of contractions. */
const STOP_WORDS = new Set(
  `a an the this that these those some any each all both such no not nor only own same other
  i me my mine myself we us our ours you your yours he him his she her hers it its they them their theirs
  what which who whom whose when where why how here there then than too very so just also
  am is are was were be been being have has had having do does did doing can could shall should will would might must
  and but or if because as until while of at by for with about against between into through during before after
  above below to from up down in out on off over under again once s t d ll m re ve`.split(/\s+/),
);

/** The terms under which a text is indexed, with repeats. */
export function termsOf(text: string): string[] {
  return wordsOf(text).map(stem);
}

/** Stop words are indexed, so that a query of nothing else can still be answered. */
export function queryTerms(query: string): string[] {
  const words = wordsOf(query);
  const telling = words.filter((word) => !STOP_WORDS.has(word));
  return [...new Set((telling.length > 0 ? telling : words).map(stem))].slice(0, MOST_QUERY_TERMS);
}

function wordsOf(text: string): string[] {
  const folded = text
    .normalize('NFKD')
    .toLowerCase()
    .replace(/([\p{sc=Latin}\p{sc=Greek}\p{sc=Arabic}\p{sc=Hebrew}])\p{M}+/gu, '$1')
    .normalize('NFC');
  return [...folded.matchAll(TOKEN)].flatMap(([word, unspaced]) =>
    unspaced ? grams(unspaced) : word.length > LONGEST_TERM ? [...word].slice(0, LONGEST_TERM).join('') : word,
  );
}

/** Characters and their pairs need no dictionary, so every process splits a text the same way. */
function grams(run: string): string[] {
  const characters = [...run];
  return [...characters, ...characters.slice(1).map((character, index) => characters[index] + character)];
}

function stem(word: string): string {
  return /^[a-z]+$/.test(word) ? stemmer(word) : word;
}
