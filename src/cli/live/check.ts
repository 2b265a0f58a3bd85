import { createRuntime } from '../../api/create-runtime.js';
import { IN_MEMORY } from '../../store/sqlite/database.js';
import type { AgentFile } from '../agent-file.js';
import { type Finding, fail, type NamedFinding, warning } from '../finding.js';
import { note } from '../output.js';
import { count } from '../text.js';
import { type Plan, planFor, SHORT_PROMPT_WORDS, spendingNotice } from './plan.js';
import { type Probed, probe } from './probe.js';
import { GAUGE_QUESTION, gaugeAgent, SHAPES_QUESTION, shapesAgent } from './probe-agents.js';
import { type Target, targetsOf } from './targets.js';
import { cacheVerdict, callVerdict, contextVerdict, costVerdict, shapesVerdict } from './verdicts.js';

/** What was found about one model, or, without `model`, about the file. */
export interface LiveReport {
  model?: string;
  uses?: string[];
  findings: NamedFinding[];
}

/** Calls each of a file's models, one after another. None of the file's tools, hooks or guardrails runs. */
export async function* checkLive({ agents, config }: AgentFile): AsyncGenerator<LiveReport> {
  const runtime = await createRuntime({ ...config, agents, db: IN_MEMORY, worker: false, telemetry: false });
  const { core } = runtime;
  const scrubbed = (findings: NamedFinding[]): NamedFinding[] =>
    findings.map((finding) => ({ ...finding, message: core.secrets.scrubText(finding.message) }));
  try {
    const { targets, findings } = await targetsOf(core);
    if (findings.length > 0) yield { findings: scrubbed(findings) };
    const planned = await Promise.all(targets.map(async (target) => ({ target, plan: await planFor(target) })));
    const plans = planned.flatMap(({ plan }) => ('problem' in plan ? [] : plan));
    if (plans.length > 0) note(spendingNotice(plans));
    for (const { target, plan } of planned) {
      const found =
        'problem' in plan ? named('call', fail(plan.problem)) : await checkModel(target, plan, config.secrets ?? []);
      yield { model: target.label, uses: [...target.uses], findings: scrubbed(found) };
    }
  } finally {
    await runtime.close();
  }
}

async function checkModel(target: Target, plan: Plan, secrets: readonly string[]): Promise<NamedFinding[]> {
  const readGauge = async (words: number): Promise<{ probed: Probed; level: string; words: number }> => {
    const { definition, level } = gaugeAgent(plan.options, words);
    return { probed: await probe(definition, GAUGE_QUESTION, secrets), level, words };
  };
  const long = await readGauge(plan.words);
  // The window of a local model is not known beforehand.
  const tooLong = long.probed.failure?.code === 'context' ? long.probed.failure : undefined;
  const { probed, level, words } = tooLong ? await readGauge(SHORT_PROMPT_WORDS) : long;
  const small = `A prompt of ${count(plan.words, 'word')} did not fit, so a short one was sent. ${tooLong?.message}`;
  const findings = [
    ...named('call', callVerdict(probed, level, plan, target)),
    ...named('context', tooLong ? warning(small) : contextVerdict(probed.replies, words)),
    ...named('cache', cacheVerdict(probed.replies, words, target)),
  ];

  const all = tooLong ? [long.probed, probed] : [probed];
  // A model that never replied would only fail in the same way again.
  for (const shapes of probed.replies.length > 0 ? target.shapes : []) {
    const sent = await probe(shapesAgent(plan.options, shapes), SHAPES_QUESTION, secrets);
    all.push(sent);
    findings.push(...named('schemas', shapesVerdict(sent, shapes)));
  }
  const replies = all.flatMap((each) => each.replies);
  const stumbles = all.flatMap(({ stumble, failure }) => (stumble && !failure ? stumble.message : []));
  return [
    ...findings,
    ...named('cost', costVerdict(all, plan)),
    ...warnings(
      'warning',
      replies.flatMap((reply) => reply.warnings ?? []),
    ),
    ...warnings(
      'repair',
      replies.flatMap((reply) => reply.repairs ?? []),
    ),
    ...warnings(
      'retry',
      stumbles.map((message) => `It worked at the second attempt. ${message}`),
    ),
  ];
}

function named(name: string, finding: Finding | undefined): NamedFinding[] {
  return finding ? [{ name, ...finding }] : [];
}

function warnings(name: string, messages: readonly string[]): NamedFinding[] {
  return [...new Set(messages)].map((message) => ({ name, ...warning(message) }));
}
