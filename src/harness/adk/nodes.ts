import {
  type AuthConfig,
  type BaseNode,
  Context,
  createEvent,
  type Event,
  getUserInputRequests,
  isBaseAgent,
  isWorkflow,
  JoinNode,
  type NodeContext,
  NodeTimeoutError,
  ParallelWorker,
  ToolNode,
} from '@google/adk';
import { currentCall, type Json } from '../adapter.js';
import { copyAs } from './content.js';
import { CREDENTIAL_TOOL, type CredentialRequest } from './credentials.js';
import { iterateAt, type Place } from './place.js';
import { loggableEvent, recorded, type Work } from './recorded.js';
import { askForCredential, askForInput } from './requests.js';

export interface NodeRun {
  node: BaseNode;
  context: NodeContext;
  input: unknown;
  events(): AsyncGenerator<Event>;
}

type Traces = Pick<NodeContext, 'output' | 'route'> & { state: Record<string, unknown>; emitted: Partial<Event>[] };

/** Runs a workflow's node. Its own code is recorded, and where it would stop the workflow, it waits for the answer. */
export async function* runNode(outer: Place, run: NodeRun): AsyncGenerator<Event> {
  const { node, context } = run;
  outer.beforeCall?.();
  // In a key, "#" starts a part that is the kernel's.
  const path = context.nodePath.replaceAll('#', '_');
  // A tool's key is the start of those inside it already. Only a dynamic node, marked by "@", can run twice at once there.
  const scope = currentCall() && !path.includes('@') ? undefined : path;
  const place: Place = { run: outer.run, inTool: outer.inTool, inNode: true, scope };
  if (onlyDelegates(node)) return yield* iterateAt(place, run.events());

  for (;;) {
    const pauses: Event[] = [];
    for await (const event of recorded(place, workOf(place, run, outer.run.turn.key(`${path}/node`)))) {
      const pausing = event.longRunningToolIds?.length && getUserInputRequests(event).length > 0;
      if (pausing) pauses.push(event);
      yield pausing ? { ...event, longRunningToolIds: [] } : event;
    }
    const requests = pauses.flatMap(getUserInputRequests);
    if (requests.length === 0) return;
    for (const { interruptId } of requests) place.run.asked.add(interruptId);

    const wanted = requests.find(({ kind }) => kind === 'credential');
    if (wanted) {
      await askForCredential(place, node.name, copyAs<CredentialRequest>(Object(wanted.authConfig)));
      continue;
    }
    const values: Json[] = await Promise.all(requests.map((request) => askForInput(place, node.name, request)));
    for (const [index, { interruptId }] of requests.entries()) context.resumeInputs[interruptId] = values[index];
    if (node.rerunOnResume) continue;
    if (context.output === undefined) yield createEvent({ output: values.length === 1 ? values[0] : values });
    return;
  }
}

/** All that these do to the world is done by models, tools and other nodes. */
function onlyDelegates(node: BaseNode): boolean {
  const classes = [ToolNode, JoinNode, ParallelWorker];
  return isWorkflow(node) || isBaseAgent(node) || classes.some((each) => node instanceof each);
}

function workOf(place: Place, run: NodeRun, key: string): Work {
  const { node, context, input } = run;
  const emitted: Traces['emitted'] = [];
  return {
    key,
    name: node.name,
    input,
    context: context.invocationContext,
    abandoned: timeoutOf(place, run),
    events: () => ownEvents(place, run, (event) => emitted.push(loggableEvent(place, event))),
    traces(): Traces {
      const state = place.run.credentials.loggableState(context.actions.stateDelta);
      return { state, emitted, output: context.output, route: context.route };
    },
    retrace(traces) {
      const { state = {}, emitted = [], output, route } = copyAs<Partial<Traces>>(traces ?? {});
      context.state.update(state);
      for (const event of emitted) context.emit(createEvent({ ...event, invocationId: context.invocationId }));
      Object.assign(context, { output, route });
    },
  };
}

async function* ownEvents(place: Place, run: NodeRun, onEmit: (event: Event) => void): AsyncGenerator<Event> {
  const { node, context } = run;
  const { credentials } = place.run;
  const { invocationContext, channel } = context;
  context.emit = (event) => {
    if (!event.partial) onEmit(event);
    channel.push(event);
  };
  const authConfig: AuthConfig | undefined = Reflect.get(node, 'authConfig');
  if (authConfig) await credentials.supply(authConfig, new Context({ invocationContext }));
  for await (const event of run.events()) {
    // ADK's request holds the client's secret.
    for (const { functionCall: call } of event.content?.parts ?? [])
      if (call?.name === CREDENTIAL_TOOL && call.args)
        call.args = { authConfig: credentials.requestFor(Object(call.args.authConfig)) };
    yield event;
  }
}

/** ADK goes on without a node that has timed out, so a replay must not find that it succeeded later. */
function timeoutOf({ run: { turn } }: Place, { node, context }: NodeRun): Promise<never> | undefined {
  const { name: nodeName, timeout } = node;
  if (!timeout) return undefined;
  const timedOut = new Promise<never>((_, reject) => {
    context.abortSignal?.addEventListener('abort', () => {
      if (!turn.signal.aborted) reject(new NodeTimeoutError({ nodeName, timeout }));
    });
  });
  // Nothing awaits it if the log has the node's outcome.
  timedOut.catch(() => {});
  return timedOut;
}
