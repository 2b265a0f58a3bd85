import type { LanguageModelV3StreamPart } from '@ai-sdk/provider';
import { Abort } from '../kernel/abort.js';
import { lazyFields } from '../kernel/lazy.js';
import { describeFailure } from './failure.js';
import { ReplyFold } from './fold.js';
import type { Pricing } from './price.js';
import type { Connection } from './providers.js';
import type { CallOptions } from './request.js';
import type { ModelFailure, Reply, StreamOptions } from './types.js';

export type Outcome = { reply: Reply } | { failure: ModelFailure };

/** A prepared model. */
export interface Target extends Connection {
  id: string;
  pricing: Pricing | undefined;
  idleSeconds: number;
}

interface Streaming {
  doStream(options: CallOptions): PromiseLike<{ stream: ReadableStream<unknown> }>;
}

const withSignal = lazyFields<Abort, { abortSignal: AbortSignal }>({ abortSignal: (abort) => abort.signal });

/** Makes one call. An abort or a silence ends it at once, even if the provider ignores its signal. */
export function attempt(target: Target, call: CallOptions, { abort, onText }: StreamOptions): Promise<Outcome> {
  const { id, idleSeconds } = target;
  const model: Streaming = target.model;
  const interrupted = (what: string, billable: boolean): Outcome => ({
    failure: { kind: 'transient', message: `Model "${id}" ${what}.`, billable },
  });
  if (abort.aborted) return Promise.resolve(interrupted('was not called, since the call was aborted', false));

  return new Promise((resolve) => {
    const hangUp = new Abort();
    const fold = new ReplyFold(onText);
    let reader: ReadableStreamDefaultReader<unknown> | undefined;
    const onSilence = (): void =>
      abandon(interrupted(`sent nothing for ${idleSeconds} s. If it is just slow, raise its idleSeconds`, true));
    const idle = setTimeout(onSilence, idleSeconds * 1000);
    abort.onAbort = () => abandon(interrupted('was interrupted before its reply ended', true));

    function settle(outcome: Outcome): void {
      clearTimeout(idle);
      abort.onAbort = undefined;
      resolve(outcome);
    }

    /** Hangs up too, so that the provider stops writing what nobody will read. */
    function abandon(outcome: Outcome): void {
      settle(outcome);
      hangUp.abort();
      reader?.cancel().catch(() => undefined);
    }

    async function read(): Promise<void> {
      reader = (await model.doStream(withSignal(call, hangUp))).stream.getReader();
      for (;;) {
        if (hangUp.aborted) return reader.cancel();
        const { done, value } = await reader.read();
        if (done) return settle({ reply: fold.reply(target.pricing) });
        if (hangUp.aborted || !isStreamPart(value)) continue;
        idle.refresh();
        fold.add(value);
      }
    }

    read().catch((error: unknown) => abandon({ failure: describeFailure(id, error, reader !== undefined, target) }));
  });
}

/** V4 only adds kinds of part, which the fold passes over. */
function isStreamPart(value: unknown): value is LanguageModelV3StreamPart {
  return typeof value === 'object' && value !== null && 'type' in value;
}
