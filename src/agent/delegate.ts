import { type Definition, isDefinition, type Services } from '../definition/definition.js';
import { isRecord, toJson } from '../kernel/json.js';
import { checkChoice, checkKeys, misconfigured } from '../kernel/options.js';
import { withBudget } from '../model/budget.js';
import { redactedForChild } from '../tool/redact.js';
import { childOutcome } from '../tool/results.js';
import { type Approver, type Tool, tool, waitingTool } from '../tool/tool.js';
import { lendMemory } from './context/recall.js';

/** The memo that names the agent which has the conversation. */
export const ACTIVE_AGENT = 'agent';

/** The memo that tells which model reply made the latest handoff, by its number in the session. */
const HANDED_AT = 'perdure.handedAt';

export interface DelegateOptions {
  name?: string;
  description?: string;
  approval?: boolean;
  /** Who may give that approval, as for a tool. */
  approver?: Approver;
  /** How many different people must give it. Default 1. */
  approvals?: number;
  returnDirect?: boolean;
  /** Its result taints the caller, as that of a child which has read untrusted content does in any case. */
  untrusted?: boolean;
  /** Its input leaves your systems, as when the child is a remote agent. */
  outward?: boolean;
  /** A named budget that the child draws on, besides those of its parent. */
  budget?: string;
  /** Lends the child the long-term memory of the session's user. By default it has none of it. */
  memory?: 'read' | 'write';
}

export interface Delegate extends Tool {
  readonly child: Definition;
  /** @internal The same tool, for a child that is registered under `agent`. */
  registeredAs(agent: string): Tool;
}

/** A tool that runs an agent or workflow as a child session. The child sees its input and nothing else of the conversation. */
export function delegate(child: Definition, options: DelegateOptions = {}): Delegate {
  if (!isDefinition(child)) throw misconfigured('delegate', 'it takes an agent or a workflow.');
  checkKeys(`delegate("${child.name}")`, options, [
    'name',
    'description',
    'approval',
    'approver',
    'approvals',
    'returnDirect',
    'untrusted',
    'outward',
    'budget',
    'memory',
  ]);
  const made = childTool(child, child.name, options);
  return { ...made, child, registeredAs: (agent) => (agent === child.name ? made : childTool(child, agent, options)) };
}

/** The tool as it is in one runtime. */
export function bound(source: Tool | Delegate, services: Services): Tool {
  return 'registeredAs' in source ? source.registeredAs(services.nameOf(source.child)) : source;
}

function childTool(child: Definition, agent: string, options: DelegateOptions): Tool {
  const {
    name = child.name,
    description = child.description ?? `Hand a task to "${child.name}" and get its result.`,
    budget,
    memory,
    ...rest
  } = options;
  checkChoice(`Tool "${name}"`, 'memory', memory, ['read', 'write']);
  // A tool's arguments are always an object, so any other input goes in a field.
  const shape = child.input?.json;
  const bare = shape?.type === 'object';
  const field = shape ?? { type: 'string', description: 'The task, with all that is needed to do it.' };
  const input = bare ? { ...shape } : { type: 'object', properties: { input: field }, required: ['input'] };
  const made = waitingTool<unknown>({ name, description, input, ...rest }, async (args, turn, key, bounds) => {
    const given = toJson(bare || !isRecord(args) ? args : args.input) ?? null;
    const problem = !turn.entry(key) && (await turn.work(() => child.checkInput?.(given)));
    if (problem) return { error: { code: 'bad_arguments', message: `The input for "${name}" is invalid. ${problem}` } };
    const clean = redactedForChild(turn.session, child.redactions, given);
    const result = await turn.child(key, {
      agent,
      input: clean.input,
      settings: memory && lendMemory(turn.session, memory),
      inherited: { ...bounds, ...clean.inherited, ...withBudget(turn, budget) },
    });
    const outcome = childOutcome(result, child.name);
    // A model takes an empty result for an answer. It is no error either, since the child's work stands.
    const silent = child.kind === 'agent' && outcome.result === '' && !options.returnDirect;
    return silent ? { result: `"${child.name}" finished, but gave no answer.` } : outcome;
  });
  return { ...made, aliases: options.name === undefined ? child.aliases : undefined };
}

/** A tool that gives the conversation, with its whole transcript, to another agent. */
export function handoff({ name, description }: Definition): Tool {
  const made = tool({
    name: `transfer_to_${name}`.slice(0, 64),
    description: `Hand the conversation to "${name}".${description ? ` ${description}` : ''}`,
    effect: 'read',
    execute(_args, { memo, turn }) {
      const reply = isRecord(turn.state) ? Number(turn.state.modelCalls) : 0;
      const holder = memo.get(ACTIVE_AGENT);
      if (memo.get(HANDED_AT) === reply && holder !== name)
        throw new Error(
          `The conversation was not handed to "${name}": an earlier call of this reply gave it to "${holder}".`,
        );
      memo.set(ACTIVE_AGENT, name);
      memo.set(HANDED_AT, reply);
      return `"${name}" has the conversation now.`;
    },
  });
  // One after another, so that each knows what became of those before it.
  return { ...made, lane: 'handoff' };
}
