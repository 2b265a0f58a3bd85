import { type Definition, isDefinition, type Services } from '../definition/definition.js';
import { type ForUsers, shownOf } from '../definition/for-users.js';
import { never } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import type { Ending } from '../kernel/events.js';
import { type Json, type Stored, toJson } from '../kernel/json.js';
import { checkAliases, checkKeys, checkName, misconfigured } from '../kernel/options.js';
import type { Turn } from '../kernel/turn.js';
import { type Checked, compileSchema, type SchemaLike } from '../tool/schema.js';
import { WorkflowContext } from './context.js';

export interface WorkflowOptions<Input, Output> {
  name: string;
  /** Its earlier names, so that the sessions started under them go on. */
  aliases?: readonly string[];
  /** What a model is told when the workflow is one of its tools. */
  description?: string;
  /** Callers with the role `user` may start it. An object also says what they are shown. */
  forUsers?: ForUsers;
  /** Checks and types the input. */
  input?: SchemaLike<Input>;
  /** The agents and workflows that it runs, so that they need not be registered one by one. */
  uses?: readonly Definition[];
  run(ctx: WorkflowContext, input: Input): Output | PromiseLike<Output>;
}

/** What a person exempts from the replay check by approving code whose `input` no longer fits. */
const INPUT = '#input';

/** Defines a workflow: plain TypeScript whose steps, waits and children survive a crash. Each message runs it anew. */
export function workflow<Input = unknown, Output = unknown>(
  options: WorkflowOptions<Input, Output>,
): Definition<Stored<Output>> {
  const subject = `Workflow "${options?.name}"`;
  checkKeys(subject, options, ['name', 'aliases', 'description', 'forUsers', 'input', 'uses', 'run']);
  const { name, aliases, description, uses } = options;
  checkName('workflow', name);
  checkAliases(subject, aliases);
  if (typeof options.run !== 'function') throw misconfigured(subject, '"run" must be a function.');
  if (uses !== undefined && !(Array.isArray(uses) && uses.every(isDefinition)))
    throw misconfigured(subject, '"uses" must be an array of agents or workflows.');
  const schema = options.input && compileSchema(subject, options.input);
  const parse = async (input: Json): Promise<Checked<Input>> =>
    schema?.check(input) ?? { value: JSON.parse(JSON.stringify(input)) };

  async function run(turn: Turn, services: Services): Promise<Ending> {
    const { replay } = turn.parts;
    replay.strict = true;
    const checked = await turn.work(() => parse(turn.input));
    if ('problem' in checked && !replay.isExempt(INPUT)) {
      if (!replay.hasRecords)
        throw new PerdureError('invalid_input', `The input of "${name}" is invalid. ${checked.problem}`);
      replay.disagree({
        message: `The turn's input does not fit this code's "input". ${checked.problem}`,
        keys: [INPUT],
      });
      return never();
    }
    const input: Input = 'value' in checked ? checked.value : JSON.parse(JSON.stringify(turn.input));
    const output = await options.run(new WorkflowContext(turn, services), input);
    return { status: 'completed', stopReason: 'final_answer', output: toJson(output) };
  }

  return {
    kind: 'workflow',
    name,
    aliases,
    rehearses: true,
    description,
    forUsers: shownOf(subject, options.forUsers),
    input: schema,
    members: uses,
    harness: (services) => ({ name, run: (turn) => run(turn, services) }),
    async checkInput(input) {
      const checked = await schema?.check(input);
      return checked && 'problem' in checked ? checked.problem : undefined;
    },
  };
}
