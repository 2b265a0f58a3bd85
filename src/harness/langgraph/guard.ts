import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import type { Callbacks } from '@langchain/core/callbacks/manager';
import type { Serialized } from '@langchain/core/load/serializable';
import { PerdureError } from '../adapter.js';

const HANDLERS = ['RunnableRetry', 'RunnableWithFallbacks'];

/** Refuses a call that got round the gates, which would otherwise escape budgets and approvals in silence. */
export class Guard extends BaseCallbackHandler {
  name = 'perdure_guard';
  override raiseError = true;
  override awaitHandlers = true;
  readonly #passed: () => 'model' | 'tool' | undefined;

  /** `passed` gives the gate that the running code is behind. */
  constructor(passed: () => 'model' | 'tool' | undefined) {
    super();
    this.#passed = passed;
  }

  override handleChatModelStart(): void {
    if (this.#passed() !== 'model') throw secondCopy('A model');
  }

  override handleToolStart(): void {
    if (this.#passed() !== 'tool') throw secondCopy('A tool');
  }

  override handleLLMStart(): void {
    if (this.#passed() === 'model') return;
    throw new PerdureError('invalid_config', 'A text-completion model cannot pass the model gate. Use a chat model.');
  }
}

/** Knows which code runs inside `withRetry` or `withFallbacks`. */
export class HandlerWatch extends BaseCallbackHandler {
  name = 'perdure_handlers';
  override awaitHandlers = true;
  readonly #inside = new Set<string | undefined>();

  override copy(): this {
    return this;
  }

  override handleChainStart(chain: Serialized, _inputs: unknown, runId: string, parentRunId?: string): void {
    if (HANDLERS.includes(chain?.id?.at(-1) ?? '') || this.#inside.has(parentRunId)) this.#inside.add(runId);
  }

  covers(callbacks: Callbacks | undefined): boolean {
    return callbacks !== undefined && !Array.isArray(callbacks) && this.#inside.has(callbacks.getParentRunId());
  }
}

function secondCopy(subject: string): PerdureError {
  return new PerdureError(
    'invalid_config',
    `${subject} comes from a second copy of @langchain/core, so it cannot pass the gates. Load it with "import", not "require", and run: npm dedupe`,
  );
}
