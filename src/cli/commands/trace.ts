import { isRecord } from '../../kernel/json.js';
import type { Span } from '../../trace/span.js';
import { type AddCommand, wholeNumber } from '../flags.js';
import { withTenant } from '../open.js';
import { note, print, printJson, warn } from '../output.js';
import { cachedText, sourceText } from '../terminal/summary.js';
import { count, dollars, duration, hitRate, oneLine, type Paint, paintFor, table } from '../text.js';

const FACTS = ['purpose', 'agent', 'stage', 'action', 'decision', 'by', 'stopReason', 'next', 'sessionId'];

export const trace: AddCommand = (program, globals) => {
  program
    .command('trace')
    .description('Show a session as a tree of turns, model calls, tools, guardrails, waits and children')
    .argument('<session>')
    .option('--request <seq>', 'print what the model was sent in the call with this number', wholeNumber)
    .action(async (id: string, { request: seq }: { request?: number }) => {
      if (seq !== undefined) {
        const found = await withTenant(globals, (tenant) => tenant.modelRequest(id, seq));
        printJson(globals.json ? found : found.request);
        if (!found.exact) warn(`This is not the exact request. ${found.reason}`);
        else if (found.changedByHook) note('A hook changed this request. It is shown as it was sent.');
        return;
      }
      const found = await withTenant(globals, (tenant) => tenant.trace(id));
      if (globals.json) return printJson(found);
      const paint = paintFor(process.stdout);
      const rows = found.spans.flatMap((span) => rowsOf(span, '', '', paint));
      print(table([['SEQ', 'SPAN', 'TIME', 'TOKENS', 'CACHED', 'COST', ''].map(paint.dim), ...rows]));
      const { status, usage, traceId } = found;
      note(
        [status, count(usage.steps, 'step'), ...cachedText(usage), dollars(usage.usd), `trace ${traceId}`].join(', '),
      );
    });
};

function rowsOf(span: Span, branch: string, indent: string, paint: Paint): string[][] {
  const { seq, kind, name, start, end, status, usage, children } = span;
  const tint = { ok: paint.bold, error: paint.red, open: paint.yellow, interrupted: paint.yellow }[status];
  const tokens = usage.inputTokens + usage.outputTokens;
  const row = [
    paint.dim(String(seq)),
    `${paint.dim(branch)}${kind} ${tint(oneLine(name, 40))}`,
    end === null ? 'open' : duration(end - start),
    tokens > 0 ? `${usage.inputTokens}+${usage.outputTokens}` : '',
    usage.cachedInputTokens ? `${usage.cachedInputTokens} (${hitRate(usage)})` : '',
    usage.usd > 0 ? dollars(usage.usd) : '',
    [paint.dim(factsOf(span)), storyOf(span)].filter(Boolean).join(' '),
  ];
  const below = children.flatMap((child, index) => {
    const [tee, stem] = index === children.length - 1 ? ['└ ', '  '] : ['├ ', '│ '];
    return rowsOf(child, indent + tee, indent + stem, paint);
  });
  const remarks = remarksOf(span, paint).map(([label, text]) => [
    '',
    `${paint.dim(indent)}  ${label}`,
    '',
    '',
    '',
    '',
    text,
  ]);
  return [row, ...remarks, ...below];
}

/** The lines under a model call. They are no spans, so they have no number or time. */
function remarksOf(span: Span, paint: Paint): [label: string, text: string][] {
  const { providerCalls = [], sources = [], warnings = [], repairs = [] } = span;
  return [
    ...providerCalls.map(({ tool, args, result, isError }): [string, string] => [
      `provider's ${(isError ? paint.red : paint.bold)(oneLine(tool, 40))}`,
      exchangeText(args, isError ? `error: ${oneLine(result, 60)}` : result),
    ]),
    ...sources.map((source): [string, string] => ['source', sourceText(source)]),
    ...warnings.map((text): [string, string] => [paint.yellow('warning'), oneLine(text, 300)]),
    ...repairs.map((text): [string, string] => [paint.yellow('repair'), oneLine(text, 300)]),
  ];
}

function factsOf({ kind, details, status, inherited, name }: Span): string {
  const facts = [
    details.prompt && `${details.prompt} v${details.promptVersion}`,
    Number(details.attempt) > 1 && kind !== 'attempt' && `attempt ${details.attempt}`,
    ...FACTS.map((fact) => details[fact] !== name && details[fact]),
    status === 'interrupted' && status,
    inherited && 'inherited',
  ].filter(Boolean);
  return facts.length > 0 ? `[${oneLine(facts.join(', '), 80)}]` : '';
}

function storyOf({ kind, input, output, error }: Span): string {
  let result = error ? `${error.code}: ${error.message}` : output;
  if (kind === 'model' && isRecord(result) && Array.isArray(result.calls))
    result = result.calls.length > 0 ? `calls ${result.calls.map(({ tool }) => tool).join(', ')}` : result.text;
  return exchangeText(input, result);
}

function exchangeText(input: unknown, result: unknown): string {
  return [oneLine(input, 40), result === undefined ? '' : `→ ${oneLine(result, 60)}`].filter(Boolean).join(' ');
}
