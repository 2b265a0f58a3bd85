import { diffWordsWithSpace } from 'diff';
import { createElement, type ReactNode } from 'react';

const PATIENCE_MS = 20;

/** `text`, with the words that `other` lacks marked. */
export function Changes({ text, other, className }: { text: string; other: string; className: string }): ReactNode {
  const changes = diffWordsWithSpace(other, text, { timeout: PATIENCE_MS });
  const parts = changes?.flatMap(({ added, removed, value }): ReactNode[] =>
    removed ? [] : [added ? createElement('mark', null, value) : value],
  );
  return createElement('div', { className }, ...(parts ?? [text]));
}
