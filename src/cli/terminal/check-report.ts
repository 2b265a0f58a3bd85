import type { CheckProblem, CheckReport } from '../../features/agents/api.js';
import { note } from '../output.js';
import { count, oneLine, type Paint } from '../text.js';

const NAMED_SESSIONS = 5;
const PIPED_EVERY_MS = 2000;

export const CODE_ADVICE =
  "Give a renamed step { was: 'old-key' }. Put an added or removed one behind await ctx.patched('name').";

/** By reason, worst first: what would become of the sessions, and what to do about it. */
const REASONS: Record<CheckProblem['reason'], { fate: string; advice?: string }> = {
  code_changed: {
    fate: 'would be held',
    advice: CODE_ADVICE,
  },
  unknown_agent: { fate: 'would be held' },
  unknown_tool: { fate: 'would lose a call', advice: 'Keep the tool until these requests have been answered.' },
  invalid_arguments: {
    fate: 'would lose a call',
    advice: 'Give a new field a default, or answer these requests first.',
  },
  invalid_input: { fate: 'would fail', advice: 'Give a new field a default, or let these messages run first.' },
  undecided: { fate: 'cannot be judged', advice: 'If the code does disagree with the log, the session is held then.' },
};

/** Like problems are shown once, with a few of their sessions. */
export function checkLines({ ok, checked, problems }: CheckReport, paint: Paint): string[] {
  if (checked === 0) return [`${paint.green('✓')} There are no unfinished sessions.`];
  if (ok)
    return [
      `${paint.green('✓')} Checked ${count(checked, 'unfinished session')}: this code can carry ${checked === 1 ? 'it' : 'them'} on.`,
    ];
  const groups = new Map<string, CheckProblem[]>();
  for (const problem of problems) {
    // Keys in a loop differ by their round or item.
    const like = `${problem.reason} ${problem.message.replace(/\d+/g, '0')}`;
    const group = groups.get(like) ?? [];
    groups.set(like, group).get(like)?.push(problem);
  }
  const rank = (group: CheckProblem[]): number => Object.keys(REASONS).indexOf(group[0]?.reason ?? '');
  const sorted = [...groups.values()].sort((a, b) => rank(a) - rank(b) || b.length - a.length);
  const affected = new Set(problems.map(nameOf)).size;
  const total = `Checked ${count(checked, 'unfinished session')}: ${affected.toLocaleString('en')} with a problem. Nothing was run or changed.`;
  return [...sorted.flatMap((group) => groupLines(group, paint)), total];
}

function groupLines(group: readonly CheckProblem[], paint: Paint): string[] {
  const [first] = group;
  if (!first) return [];
  const { fate, advice } = REASONS[first.reason];
  const names = [...new Set(group.map(nameOf))];
  const more = names.length - NAMED_SESSIONS;
  const mark = first.reason === 'undecided' ? paint.yellow('?') : paint.red('✗');
  return [
    `${mark} ${paint.bold(`${count(names.length, 'session')} ${fate}`)} ${paint.dim(`(${first.reason})`)}`,
    `  ${oneLine(first.message)}`,
    `  ${paint.cyan(names.slice(0, NAMED_SESSIONS).join(', '))}${more > 0 ? ` and ${more.toLocaleString('en')} more, which --json lists` : ''}`,
    ...(advice ? [`  ${paint.dim(advice)}`] : []),
    '',
  ];
}

function nameOf({ tenant, session }: CheckProblem): string {
  return oneLine(tenant === undefined ? session : `${tenant}/${session}`);
}

/** One line that is rewritten on a terminal. A pipe gets a line every two seconds. */
export function checkProgress(): { show(progress: { checked: number; total: number }): void; end(): void } {
  const { stderr } = process;
  let shownAt = performance.now();
  return {
    show({ checked, total }) {
      const text = `Checking… ${checked.toLocaleString('en')} of ${total.toLocaleString('en')}`;
      if (stderr.isTTY) stderr.write(`\r${text}`);
      else if (performance.now() - shownAt >= PIPED_EVERY_MS) {
        shownAt = performance.now();
        note(text);
      }
    },
    end() {
      if (stderr.isTTY) stderr.write('\r\x1b[K');
    },
  };
}
