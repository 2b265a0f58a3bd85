import type { PromptShare } from '../../prompts/api.js';
import { acceptCount, invalid } from '../accept.js';

/** A version's number, as in `3` or `v3`. */
export const NUMBERED = /^v?(\d+)$/;

export function acceptPromptName(kind: string, name: string): string {
  if (typeof name === 'string' && /^[\w-]{1,64}$/.test(name)) return name;
  throw invalid(`A ${kind}'s name is 1 to 64 letters, digits, "_" or "-", which ${JSON.stringify(name)} is not.`);
}

export function acceptLabel(label: string): string {
  if (NUMBERED.test(acceptPromptName('label', label)))
    throw invalid(`The label "${label}" would read as a version. Choose a word.`);
  return label;
}

/** A version with no weight is left out, so that its sessions move on. */
export function acceptShares(given: readonly PromptShare[]): PromptShare[] {
  const shares = given.map(({ version, weight }) => {
    if (!(weight >= 0 && weight <= 1e9)) throw invalid('A weight is a number from 0 to a billion.');
    return { version: acceptCount('version', version, 1), weight };
  });
  if (new Set(shares.map(({ version }) => version)).size < shares.length)
    throw invalid('A split names each version once.');
  if (!shares.some(({ weight }) => weight > 0)) throw invalid('A split needs a version with a weight above 0.');
  return shares.filter(({ weight }) => weight > 0).sort((a, b) => a.version - b.version);
}
