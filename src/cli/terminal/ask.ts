import { messageOf } from '../../kernel/errors.js';
import type { Answer, Request } from '../../kernel/events.js';
import { jsonOrText } from '../flags.js';
import { escapeControls, oneLine } from '../text.js';
import { prompt } from './prompt.js';
import type { Screen } from './screen.js';
import { choicesOf, requestLines } from './summary.js';

/** Undefined leaves the request open. */
type Reply = Promise<Answer | undefined>;

/** Puts requests to the person at the terminal. */
export class Asker {
  readonly #screen: Screen;
  readonly #interrupt: AbortController;

  constructor(screen: Screen, interrupt: AbortController) {
    this.#screen = screen;
    this.#interrupt = interrupt;
  }

  ask(request: Request): Reply {
    for (const line of ['', ...requestLines(request, this.#screen.paint)]) this.#screen.line(line);
    switch (request.kind) {
      case 'approval':
        return this.#choose('Approve?', {
          yes: async () => ({ decision: 'approve' }),
          no: () => this.#deny(),
          edit: () => this.#edit(request),
        });
      case 'in_doubt':
        return this.#choose('Check what became of it.', {
          done: () => this.#done(),
          failed: async () => ({ decision: 'failed' }),
          retry: async () => ({ decision: 'retry' }),
        });
      case 'budget':
        return this.#choose('Raise the cap, or stop.', {
          retry: async () => ({ decision: 'retry' }),
          deny: () => this.#deny(),
        });
      case 'code_changed':
        return this.#choose('Roll the code back, or decide.', {
          retry: async () => ({ decision: 'retry' }),
          approve: async () => ({ decision: 'approve' }),
          deny: () => this.#deny(),
        });
      case 'question':
        return this.#reply(request);
    }
  }

  /** There is no default, so that a stray Enter decides nothing. */
  async #choose(question: string, options: Record<string, () => Reply>): Reply {
    const { paint } = this.#screen;
    const names = [...Object.keys(options), 'later'];
    const menu = names.map((name) => `${paint.cyan(`[${name.charAt(0)}]`)}${name.slice(1)}`).join(' ');
    for (;;) {
      const typed = (await this.#read(`${question} ${menu}`))?.toLowerCase();
      const name = typed === undefined ? 'later' : typed && names.find((each) => each.startsWith(typed));
      if (name) return options[name]?.();
    }
  }

  async #deny(): Reply {
    const reason = await this.#read('Reason (optional)');
    return reason === undefined ? undefined : { decision: 'deny', reason: reason || undefined };
  }

  async #done(): Reply {
    const result = await this.#read('Its result (optional)');
    return result === undefined ? undefined : { decision: 'done', result: result ? jsonOrText(result) : undefined };
  }

  async #edit({ args }: Request): Reply {
    let draft: string | undefined = escapeControls(JSON.stringify(args));
    for (;;) {
      draft = await this.#read('Arguments', draft);
      if (!draft) return undefined;
      try {
        return { decision: 'approve', args: JSON.parse(draft) };
      } catch (error) {
        this.#screen.line(this.#screen.paint.red(`  That is not JSON: ${oneLine(messageOf(error))}`));
      }
    }
  }

  async #reply({ args, kind }: Request): Reply {
    const choices = choicesOf(args, kind);
    for (;;) {
      const typed = await this.#read('Your answer');
      if (typed === undefined) return undefined;
      const numbered = choices.includes(typed) ? undefined : choices[Number(typed) - 1];
      if (typed) return { decision: 'reply', value: numbered ?? (choices.includes(typed) ? typed : jsonOrText(typed)) };
    }
  }

  #read(label: string, draft?: string): Promise<string | undefined> {
    const { paint } = this.#screen;
    return prompt(`${paint.yellow('└')} ${label} ${paint.dim('›')} `, this.#interrupt, { draft });
  }
}
