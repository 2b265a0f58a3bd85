import { contains, exact, judge, recordedReward, type Scorer, toolCalls, wastedSteps } from '../../evals/index.js';
import { invalid } from '../../features/accept.js';
import { isRecord } from '../../kernel/json.js';

const BUILT_IN = {
  contains,
  exact,
  tools: toolCalls,
  'tool-order': (): Scorer => toolCalls({ ordered: true }),
  'wasted-steps': wastedSteps,
};

export interface ScorerFlags {
  scorer?: (keyof typeof BUILT_IN)[];
  scorerFile?: string;
  judge?: string;
  rubric?: string;
  reward?: string;
}

/** The scorers that the flags name. If they name none, the defaults apply. */
export async function scorersOf(flags: ScorerFlags): Promise<Scorer[] | undefined> {
  const { scorer: names = [], scorerFile: path, judge: model, rubric, reward } = flags;
  if (rubric !== undefined && model === undefined)
    throw invalid('--rubric needs a model to apply it. Add --judge MODEL.');
  const all = [
    ...names.map((name) => BUILT_IN[name]()),
    ...(path === undefined ? [] : await loadScorers(path)),
    ...(model === undefined ? [] : [judge({ model, rubric })]),
    ...(reward === undefined ? [] : [recordedReward(reward)]),
  ];
  return all.length > 0 ? all : undefined;
}

async function loadScorers(path: string): Promise<Scorer[]> {
  const { importScript } = await import('../script-file.js');
  const exported: unknown[] = [(await importScript(path)).default].flat();
  if (exported.every(isScorer)) return exported;
  throw invalid(`The default export of ${path} must be a list of scorers, such as [exact(), scorer('short', …)].`);
}

function isScorer(value: unknown): value is Scorer {
  return isRecord(value) && typeof value.name === 'string' && typeof value.score === 'function';
}
