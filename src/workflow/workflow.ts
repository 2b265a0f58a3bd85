import { PerdureError } from '../kernel/errors.js';
import type { Ending } from '../kernel/events.js';
import { type Json, type Stored, toJson } from '../kernel/json.js';
import { checkKeys, checkName, misconfigured } from '../kernel/options.js';
import type { Turn } from '../kernel/turn.js';
import { type Checked, compileSchema, type SchemaLike } from '../tool/schema.js';
import { WorkflowContext } from './context.js';
import { type Definition, isDefinition, type Services } from './definition.js';

export interface WorkflowOptions<Input, Output> {
  name: string;
  /** What a model is told when the workflow is one of its tools. */
  description?: string;
  /** Checks and types the input. */
  input?: SchemaLike<Input>;
  /** The agents and workflows that it runs, so that they need not be registered one by one. */
  uses?: readonly Definition[];
  run(ctx: WorkflowContext, input: Input): Output | PromiseLike<Output>;
}

/** Defines a workflow: plain TypeScript whose steps, waits and children survive a crash. Each message runs it anew. */
export function workflow<Input = unknown, Output = unknown>(
  options: WorkflowOptions<Input, Output>,
): Definition<Stored<Output>> {
  const subject = `Workflow "${options?.name}"`;
  checkKeys(subject, options, ['name', 'description', 'input', 'uses', 'run']);
  const { name, description, uses } = options;
  checkName('workflow', name);
  if (typeof options.run !== 'function') throw misconfigured(subject, '"run" must be a function.');
  if (uses !== undefined && !(Array.isArray(uses) && uses.every(isDefinition)))
    throw misconfigured(subject, '"uses" must be an array of agents or workflows.');
  const schema = options.input && compileSchema(subject, options.input);
  const parse = async (input: Json): Promise<Checked<Input>> =>
    schema?.check(input) ?? { value: JSON.parse(JSON.stringify(input)) };

  async function run(turn: Turn, services: Services): Promise<Ending> {
    const checked = await parse(turn.input);
    if ('problem' in checked)
      throw new PerdureError('invalid_input', `The input of "${name}" is invalid. ${checked.problem}`);
    const output = await options.run(new WorkflowContext(turn, services), checked.value);
    return { status: 'completed', stopReason: 'final_answer', output: toJson(output) };
  }

  return {
    kind: 'workflow',
    name,
    description,
    input: schema,
    members: uses,
    harness: (services) => ({ name, run: (turn) => run(turn, services) }),
    async checkInput(input) {
      const checked = await schema?.check(input);
      return checked && 'problem' in checked ? checked.problem : undefined;
    },
  };
}
