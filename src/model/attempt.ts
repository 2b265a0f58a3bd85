import type { LanguageModelV3StreamPart } from '@ai-sdk/provider';
import { Abort } from '../kernel/abort.js';
import { lazyFields } from '../kernel/lazy.js';
import { describeFailure } from './failure.js';
import { ReplyFold } from './fold.js';
import type { Pricing } from './price.js';
import type { Connection } from './providers/connect.js';
import { onBytes } from './providers/fetch.js';
import type { Traits } from './providers/traits.js';
import { RawChunks } from './raw-chunks.js';
import type { CallOptions } from './request.js';
import { StrayBody } from './stray-body.js';
import type { ModelFailure, ModelOptions, Reply, StreamOptions } from './types.js';
import { readUsage } from './usage.js';

export type Outcome = { reply: Reply } | { failure: ModelFailure };

/** A prepared model. Its `traits` change as refusals show more of them. */
export interface Target extends Connection {
  id: string;
  options: ModelOptions;
  traits: Traits;
  pricing: Pricing | undefined;
}

interface Streaming {
  doStream(options: CallOptions): PromiseLike<{ stream: ReadableStream<unknown> }>;
}

const DEFAULT_IDLE_SECONDS = 300;

const withSignal = lazyFields<() => AbortSignal, { abortSignal: AbortSignal }>({ abortSignal: (make) => make() });

/** Makes one call. An abort or a silence ends it at once, even if the provider ignores its signal. */
export function attempt(target: Target, call: CallOptions, options: StreamOptions): Promise<Outcome> {
  const { abort, onText, onDraft } = options;
  const { id, traits } = target;
  const { idleSeconds = DEFAULT_IDLE_SECONDS } = target.options;
  const model: Streaming = target.model;
  const interrupted = (what: string, billable: boolean): ModelFailure => ({
    kind: 'transient',
    message: `Model "${id}" ${what}.`,
    billable,
  });
  if (abort.aborted)
    return Promise.resolve({ failure: interrupted('was not called, since the call was aborted', false) });

  return new Promise((resolve) => {
    const hangUp = new Abort();
    const fold = new ReplyFold(onText, traits.signatures?.[0], onDraft);
    const raw = new RawChunks();
    let reader: ReadableStreamDefaultReader<unknown> | undefined;
    const onSilence = (): void =>
      abandon(interrupted(`sent nothing for ${idleSeconds} s. If it is just slow, raise its idleSeconds`, true));
    let idle: NodeJS.Timeout | undefined = setTimeout(onSilence, idleSeconds * 1000);
    const stray = new StrayBody();
    const alive = (bytes?: Uint8Array): void => {
      idle?.refresh();
      if (bytes) stray.add(bytes);
    };
    abort.onAbort = () => abandon(interrupted('was interrupted before its reply ended', true));

    function settle(outcome: Outcome): void {
      clearTimeout(idle);
      idle = undefined;
      abort.onAbort = undefined;
      resolve(outcome);
    }

    /** Hangs up too, so that the provider stops writing what nobody will read. */
    function abandon(failure: ModelFailure): void {
      const input = raw.earlyUsage && readUsage({ usage: raw.earlyUsage }, [], target);
      settle({ failure: input ? { ...failure, input } : failure });
      hangUp.abort();
      reader?.cancel().catch(() => undefined);
    }

    /** The provider has said that it stopped, so it wrote no more than the stream shows. */
    function stopped(error: unknown): ModelFailure {
      const failure = describeFailure(id, error, true, target);
      // An error of the package's own, such as a stream that makes no sense, says nothing of the provider.
      const outputTokens = error instanceof Error ? undefined : fold.tokensSoFar();
      const refused = outputTokens === 0 && !raw.earlyUsage && (failure.rateLimited || failure.kind !== 'transient');
      return refused ? { ...failure, billable: false } : { ...failure, outputTokens };
    }

    function whole(): Reply {
      const reply = fold.reply();
      const usage = readUsage(fold.finish, reply.content, target);
      if (usage) reply.usage = usage;
      if (traits.chat) raw.markReasoning(reply.content, id);
      return reply;
    }

    async function read(): Promise<void> {
      reader = (await model.doStream(withSignal(call, () => onBytes(hangUp.signal, alive)))).stream.getReader();
      for (;;) {
        if (hangUp.aborted) return reader.cancel();
        const { done, value } = await reader.read();
        if (done) return settle({ reply: whole() });
        if (hangUp.aborted || !isStreamPart(value)) continue;
        alive();
        if (value.type === 'error') return abandon(stray.failure(id, target) ?? stopped(value.error));
        if (value.type === 'raw') raw.add(value.rawValue);
        else fold.add(value);
      }
    }

    read().catch((error: unknown) =>
      abandon(stray.failure(id, target) ?? describeFailure(id, error, reader !== undefined, target)),
    );
  });
}

/** V4 only adds kinds of part, which the fold passes over. */
function isStreamPart(value: unknown): value is LanguageModelV3StreamPart {
  return typeof value === 'object' && value !== null && 'type' in value;
}
