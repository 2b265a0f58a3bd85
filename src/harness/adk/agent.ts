import {
  type App,
  BaseAgent,
  BaseNode,
  isAgentTool,
  isApp,
  isBaseAgent,
  isBaseTool,
  isLlmAgent,
  isWorkflow,
  NodeTool,
  SessionStateCredentialService,
  type Workflow,
} from '@google/adk';
import {
  ADAPTER_OPTIONS,
  checkKeys,
  checkRepeatable,
  type Definition,
  harness,
  isRecord,
  misconfigured,
  partsProblem,
  subjectOf,
  warnIfOld,
} from '../adapter.js';
import { CREDENTIAL_TOOL } from './credentials.js';
import { CODE_TOOL } from './intercept.js';
import type { AdkOptions } from './options.js';
import { withoutPredicates } from './rules.js';
import { runTurn } from './turn.js';

const OWN_OPTIONS: readonly string[] = [
  'plugins',
  'state',
  'runConfig',
  'artifactService',
  'memoryService',
  'credentialService',
  'repeatable',
];

/** Runs a Google ADK agent, workflow or app in sessions, with recovery for each model call, tool call and node. */
export function fromAdk(agent: BaseAgent | Workflow | App, options: AdkOptions): Definition;
// `Parameters<typeof fromAdk>` reads the last signature, so that one stays as narrow as programs know it.
/** Runs a Google ADK agent in sessions. */
export function fromAdk(agent: BaseAgent, options: AdkOptions): Definition;
export function fromAdk(agent: BaseAgent | Workflow | App, options: AdkOptions): Definition {
  const subject = subjectOf('Agent', options);
  warnIfOld(subject, ['@google/adk']);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, ...OWN_OPTIONS]);
  const top = isApp(agent) ? agent.rootAgent : agent;
  checkRoot(subject, top);
  const { tools, repeatable = [], credentialService } = options;
  checkRepeatable(subject, repeatable);
  if (credentialService instanceof SessionStateCredentialService)
    throw misconfigured(
      subject,
      'SessionStateCredentialService would put secrets in the log. Use a store of your own.',
    );

  const names = toolNamesOf(top);
  if (credentialService) names.push(CREDENTIAL_TOOL);
  const root = isApp(agent) ? { app: agent } : { agent };
  return harness({
    description: top.description || undefined,
    ...Object.fromEntries(Object.entries(options).filter(([name]) => !OWN_OPTIONS.includes(name))),
    name: options.name,
    tools: isRecord(tools) ? withoutPredicates(options.tools ?? {}) : tools,
    kind: 'adk',
    asksItself: true,
    takesSignals: false,
    toolNames: names.every((name) => name !== undefined) ? names : undefined,
    inputProblem: partsProblem,
    run: (turn) => runTurn(turn, root, options),
  });
}

function checkRoot(subject: string, root: unknown): void {
  if (!isBaseAgent(root) && !isWorkflow(root))
    throw misconfigured(subject, 'expected an ADK agent, a Workflow or an App.');
  // One from another copy of the package would run, but past the gates.
  if (!(root instanceof BaseNode))
    throw misconfigured(subject, 'it must be loaded with "import" from the same copy of @google/adk. Try: npm dedupe');
}

/** The tools of a toolset are not known until it is connected to, nor are those of a workflow or an agent that is a tool. */
function toolNamesOf(agent: BaseAgent | Workflow): (string | undefined)[] {
  if (!(agent instanceof BaseAgent)) return [undefined];
  const names = agent.subAgents.flatMap(toolNamesOf);
  if (!isLlmAgent(agent)) return names;
  const own = agent.tools.map((tool) =>
    isBaseTool(tool) && !isAgentTool(tool) && !(tool instanceof NodeTool) ? tool.name : undefined,
  );
  return [...own, ...(agent.codeExecutor ? [CODE_TOOL] : []), ...names];
}
