import { type Event, getFunctionResponses } from '@google/adk';
import { textOf } from './content.js';
import type { Run } from './place.js';

/** The turn's output: the last text, output of a node, or result of a tool that spoke in the model's place. */
export function outputOf(run: Run, events: readonly Event[]): unknown {
  let output: unknown = '';
  let fromNode: string | undefined;
  for (const event of events) {
    const path = event.nodeInfo?.path;
    const text = textOf(event);
    if (event.output !== undefined) {
      output = event.output;
      fromNode = path;
    } else if (event.actions.skipSummarization && getFunctionResponses(event).length > 0) {
      // A tool that ends a loop only says that the last text is good enough.
      if (!event.actions.escalate || output === '') output = directResult(run, event) ?? output;
    } else if (text && (path === undefined || path !== fromNode)) {
      output = text;
    }
  }
  return output;
}

/** ADK reports a failure as one more event, and a later agent may still make up for it. */
export function failureOf(events: readonly Event[]): Error | undefined {
  const hasFailed = (event: Event): boolean => Boolean(event.errorCode ?? event.errorMessage) && !textOf(event);
  const last = events.findLast((event) => hasFailed(event) || event.content || event.output !== undefined);
  if (!last || !hasFailed(last)) return undefined;
  return new Error(last.errorMessage ?? `The model failed with ${last.errorCode}.`);
}

/** One event holds the results of all of a reply's calls, and ADK has wrapped each that is not an object. */
function directResult({ calls }: Run, event: Event): unknown {
  const responses = getFunctionResponses(event);
  const direct = responses.findLast(({ id = '' }) => calls.get(id)?.context.actions.skipSummarization);
  const response = (direct ?? responses.at(-1))?.response ?? {};
  const keys = Object.keys(response).join();
  if (keys === 'result' && (typeof response.result !== 'object' || response.result === null)) return response.result;
  if (keys === 'results' && Array.isArray(response.results)) return response.results;
  return response;
}
