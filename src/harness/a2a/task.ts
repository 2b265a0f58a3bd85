import { isDeepStrictEqual } from 'node:util';
import { type Artifact, type Part, Role, type Task, TaskState, taskStateToJSON } from '@a2a-js/sdk';
import { fromParts, toParts } from '../../net/a2a-parts.js';
import { isRecord } from '../adapter.js';
import type { Report } from './report.js';

/** What the log keeps of a task. */
export function reportOf({ id, contextId, status, artifacts, history }: Task): Report {
  const state = taskStateToJSON(status?.state ?? TaskState.TASK_STATE_UNSPECIFIED)
    .replace('TASK_STATE_', '')
    .toLowerCase();
  const report = { state, taskId: id, contextId };
  if (state === 'submitted' || state === 'working') return report;
  const made = artifacts.flatMap(({ parts }) => joined(parts));
  const shown = withNames(artifacts);
  const spoken = status?.message?.parts ?? [];
  if (state === 'completed') {
    if (made.length > 0) return { ...report, ...resultOf(made, shown, spoken) };
    // What the agent said before it was last written to is a question, and no answer.
    const since = history.slice(history.findLastIndex(({ role }) => role === Role.ROLE_USER) + 1);
    const last = spoken.length > 0 ? spoken : since.findLast(({ parts }) => parts.length > 0)?.parts;
    return { ...report, output: fromParts(last ?? []) };
  }
  const words = spoken.filter(isText);
  const data = spoken.find(isData);
  const rest = beyond(joined(words), [...shown, ...spoken.filter((part) => !isText(part) && part !== data)]);
  return {
    ...report,
    said: String(fromParts(words)),
    data: data ? fromParts([data]) : null,
    output: rest.length > 0 ? fromParts(rest) : undefined,
    mark: status?.message?.messageId || status?.timestamp,
  };
}

/** The artifacts, and then whatever the status message adds to them. */
function resultOf(made: Part[], shown: Part[], spoken: Part[]): Pick<Report, 'output' | 'data'> {
  const repeated = beyond(made, joined(spoken)).length === 0;
  const added = repeated ? [] : beyond(made, spoken);
  if (added.length === 0 || made.length > 1 || !made.every(isData)) return { output: fromParts([...shown, ...added]) };
  // Programs read the fields of a lone data part, so a remark beside it must not turn it into text.
  const [value, statusMessage] = [fromParts(made), fromParts(added)];
  const fits = isRecord(value) && !Object.hasOwn(value, 'statusMessage');
  return fits ? { output: { ...value, statusMessage } } : { output: value, data: statusMessage };
}

/** The artifacts' parts. Texts run together in the output, so if their names tell them apart, each follows its name. */
function withNames(artifacts: Artifact[]): Part[] {
  const named = artifacts.filter(({ name, parts }) => name && parts.length > 0 && parts.every(isText));
  const differ = new Set(named.map(({ name }) => name)).size > 1;
  return artifacts.flatMap((artifact) => {
    const parts = joined(artifact.parts);
    return differ && named.includes(artifact) ? toParts(`${artifact.name}:\n${fromParts(parts)}`) : parts;
  });
}

/** Many agents give their answer twice, as an artifact and as the status message. */
function beyond(known: Part[], parts: Part[]): Part[] {
  return parts.filter(({ content }) => {
    if (content?.$case === 'text' && content.value.trim() === '') return false;
    return !known.some((part) => isDeepStrictEqual(part.content, content));
  });
}

/** The text parts of one artifact are chunks of one text. */
function joined(parts: Part[]): Part[] {
  if (parts.length < 2 || !parts.every(isText)) return parts;
  return toParts(parts.map(({ content }) => content?.value).join(''));
}

function isText({ content }: Part): boolean {
  return content?.$case === 'text';
}

function isData({ content }: Part): boolean {
  return content?.$case === 'data';
}
