import type { CaseResult, EvalRun, EvalTrial } from '../features/evals/api.js';
import { asText } from '../kernel/json.js';

/** The run as JUnit XML: one test for each case, which fails if any trial did, and is skipped if none has finished. */
export function junit({ id, agent, results }: EvalRun): string {
  const failures = results.filter(({ passRate }) => passRate !== null && passRate < 1).length;
  const skipped = results.filter(({ passRate }) => passRate === null).length;
  const counts = `tests="${results.length}" failures="${failures}" errors="0" skipped="${skipped}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${counts}>`,
    `  <testsuite name="${escaped(id)}" ${counts}>`,
    ...results.map((result) => `    ${testCase(agent, result)}`),
    '  </testsuite>',
    '</testsuites>\n',
  ].join('\n');
}

export function whyFailed({ error, scores }: EvalTrial): string {
  const failed = Object.entries(scores).filter(([, { passed }]) => !passed);
  return error ?? failed.map(([name, { reason, value }]) => `${name}: ${reason ?? value}`).join('; ');
}

function testCase(agent: string, { id, input, trials }: CaseResult): string {
  const seconds = trials.reduce((sum, { latencyMs }) => sum + (latencyMs ?? 0), 0) / 1000;
  const failed = trials.filter(({ passed }) => !passed);
  const details = failed.map((trial) => `${trial.sessionId}: ${whyFailed(trial)}\nOutput: ${asText(trial.output)}`);
  const text = escaped([`Input: ${asText(input)}`, ...details].join('\n\n'));
  const failure = `<failure message="${failed.length} of ${trials.length} trials failed">${text}</failure>`;
  const body = trials.length === 0 ? '<skipped/>' : failed.length > 0 ? failure : '';
  return `<testcase classname="${escaped(agent)}" name="${escaped(id)}" time="${seconds}">${body}</testcase>`;
}

/** XML 1.0 cannot hold most control characters or half a surrogate pair, even as a reference. */
function escaped(text: string): string {
  return text
    .replace(/(?![\t\n\r])[\p{Cc}\p{Surrogate}\ufffe\uffff]/gu, '\ufffd')
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}
