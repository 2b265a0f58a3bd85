import type { PromptDiff, PromptVersion } from '../../prompts/api.js';
import type { Shelf } from '../../prompts/shelf.js';
import { acceptCount, invalid } from '../accept.js';
import { NUMBERED } from './accept.js';

/** The version that a number or a label stands for. */
export async function chosenVersion(shelf: Shelf, name: string, choice: string): Promise<PromptVersion> {
  const number = NUMBERED.exec(choice)?.[1];
  if (number !== undefined) return shelf.version(name, acceptCount('version', Number(number), 1));
  const versions = (await shelf.shares(name, choice)).map(({ version }) => version);
  if (versions.length > 1) throw invalid(`"${choice}" is split between versions ${versions.join(' and ')}. Name one.`);
  return chosenVersion(shelf, name, String(versions[0]));
}

export async function diffVersions(before: PromptVersion, after: PromptVersion): Promise<PromptDiff> {
  const [old, now] = [before.template.split('\n'), after.template.split('\n')];
  const { diffArrays } = await import('diff');
  // Texts that have next to nothing in common would take too long to align.
  const changes = diffArrays(old, now, { maxEditLength: 2000 }) ?? [
    { value: old, added: false, removed: true },
    { value: now, added: true, removed: false },
  ];
  const lines = changes.flatMap(({ value, added, removed }): PromptDiff['lines'] =>
    value.map((text) => ({ change: added ? 'added' : removed ? 'removed' : 'same', text })),
  );
  return { from: before.version, to: after.version, lines };
}
