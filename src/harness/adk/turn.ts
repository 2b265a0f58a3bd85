import { type App, type Event, getPendingUserInputRequests, Runner } from '@google/adk';
import { type HarnessTurn, messageOf, PerdureError } from '../adapter.js';
import { type Content, userContent } from './content.js';
import { Credentials } from './credentials.js';
import { mendFailedTurn } from './failed-turn.js';
import { intercepted } from './intercept.js';
import { modelFailureIn } from './models.js';
import type { AdkOptions } from './options.js';
import { failureOf, outputOf } from './output.js';
import type { Run } from './place.js';
import { withRecordedWrites } from './services.js';
import { TurnSessions } from './sessions.js';

/** What the runner is to run. */
export type Root = { app: App } | { agent: App['rootAgent'] };

/** ADK's session is rebuilt from earlier turns. This turn runs from its top, while the log answers its finished calls. */
export async function runTurn(turn: HarnessTurn, root: Root, options: AdkOptions): Promise<unknown> {
  const { plugins, runConfig, artifactService, memoryService, credentialService } = options;
  const credentials = new Credentials(credentialService);
  const run: Run = {
    turn,
    rules: options.tools ?? {},
    repeatable: options.repeatable ?? [],
    credentials,
    calls: new Map(),
    unfinished: new WeakMap(),
    asked: new Set(),
    modelFailures: new Map(),
  };
  const appName = 'app' in root ? root.app.name : options.name;
  const address = { appName, userId: turn.tenant, sessionId: turn.sessionId };
  const sessionService = new TurnSessions(address);
  await sessionService.restore(options.state, turn.history);
  const runner = new Runner({
    ...root,
    appName,
    plugins,
    sessionService,
    credentialService,
    artifactService: artifactService && withRecordedWrites(artifactService),
    memoryService: memoryService && withRecordedWrites(memoryService),
  });

  const events: Event[] = [];
  try {
    await intercepted({ run }, async () => {
      const newMessage = messageFor(turn, options);
      for await (const event of runner.runAsync({ ...address, newMessage, runConfig, abortSignal: turn.signal }))
        if (!event.partial) events.push(event);
    });
    const failure = failureOf(events) ?? unasked(run, events);
    if (failure) throw failure;
  } catch (thrown) {
    const error = modelFailureIn(run, messageOf(thrown)) ?? credentials.redactError(thrown);
    if (!turn.signal.aborted) turn.keep(await sessionService.added(credentials, (own) => mendFailedTurn(own, error)));
    throw error;
  }
  if (!turn.signal.aborted) turn.keep(await sessionService.added(credentials));
  return credentials.redact(outputOf(run, events));
}

function messageFor({ input, number }: HarnessTurn, { runConfig }: AdkOptions): Content {
  const message = userContent(input);
  if (!runConfig?.saveInputBlobsAsArtifacts) return message;
  // ADK would make up another name in each replay.
  for (const [index, { inlineData }] of (message.parts ?? []).entries())
    if (inlineData) inlineData.displayName ??= `artifact_${number}_${index}`;
  return message;
}

/** A custom agent can make up one of ADK's requests, and only it knows how it would go on. */
function unasked({ asked }: Run, events: readonly Event[]): Error | undefined {
  const request = getPendingUserInputRequests(events).find(({ interruptId }) => !asked.has(interruptId));
  if (!request) return undefined;
  const what = `"${request.author}" has stopped for "${request.functionCallName}", which Perdure cannot answer`;
  return new PerdureError('invalid_config', `${what}. Ask from a tool or a workflow's node instead.`);
}
