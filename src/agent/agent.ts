import type { Harness } from '../kernel/harness.js';
import type { Stored } from '../kernel/json.js';
import { resolveModel } from '../model/resolve.js';
import { redactionsOf } from '../tool/guardrail.js';
import { compileSchema } from '../tool/schema.js';
import { type Definition, isDefinition } from '../workflow/definition.js';
import { compileGuardrails } from './guardrail-kinds.js';
import { inputProblem } from './input.js';
import { runAgent } from './loop.js';
import { type AgentOptions, checkAgentOptions } from './options.js';
import { type Blueprint, flattenTools, toolsByName } from './setup.js';
import type { Transcript } from './state.js';
import { transcriptFold } from './transcript.js';

/** Defines an agent: a model that calls tools in a loop until it has an answer. */
export function agent<Output = string>(options: AgentOptions<Output>): Definition<Stored<Output>> {
  checkAgentOptions(options);
  const { name, description, model, fallbacks = [], handoffs = [] } = options;
  const subject = `Agent "${name}"`;
  const sources = flattenTools(subject, options.tools ?? []);
  const guardrails = compileGuardrails(subject, options.guardrails, model);
  const blueprint: Blueprint = {
    options,
    sources,
    guardrails,
    output: options.output && compileSchema(subject, options.output),
  };

  // These only check, so that a mistake shows where the agent is defined and not in its first session.
  toolsByName(
    subject,
    sources.filter((source) => source.kind === 'tool'),
  );
  for (const choice of [model, ...fallbacks, options.context?.model ?? model])
    if (typeof choice !== 'object' || !('role' in choice)) resolveModel(choice);

  const definition: Definition<Stored<Output>> & { blueprint: Blueprint } = {
    kind: 'agent',
    name,
    description,
    blueprint,
    redactions: redactionsOf(guardrails),
    members: [...sources.map((source) => ('child' in source ? source.child : undefined)), ...handoffs].filter(
      isDefinition,
    ),
    secrets: sources.flatMap((source) => (source.kind === 'toolkit' && source.secrets) || []),
    harness: (services): Harness<Transcript> => ({
      name,
      replays: false,
      fold: transcriptFold(options.resultChars),
      run: (turn) => runAgent(turn, blueprint, services),
    }),
    checkInput: inputProblem,
    ready: (services) => services.model(model).prepare(),
    async close() {
      await Promise.all(sources.map((source) => source.close?.()));
    },
  };
  return definition;
}
