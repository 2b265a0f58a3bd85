import { type Definition, harness, type Json, type StepCall } from '../adapter.js';
import { connector } from './connector.js';
import { type Connect, connectBefore, fold, REQUEST_SECONDS, type Turn } from './contact.js';
import { inputProblem } from './input.js';
import { type A2AAgentForUsers, type A2AAgentOptions, checkOptions, secretsOf } from './options.js';
import { runTask } from './run.js';

export type { A2AAgentOptions } from './options.js';

const CANCEL_RETRY_SECONDS = [1, 10, 60, 600];

/** A remote A2A agent, to be run, used as a tool or given a role like any other. `url` is its card, or what that lies under. */
export function fromA2A(url: string | URL, options: A2AAgentForUsers): Definition<Json>;
// As released, and last, so that `Parameters<typeof fromA2A>` stays as it was.
export function fromA2A(url: string | URL, options: A2AAgentOptions): Definition<Json>;
export function fromA2A(url: string | URL, options: A2AAgentForUsers): Definition<Json> {
  checkOptions(String(url), options);
  const { name, description, input, pollSeconds = 30 } = options;
  const connectFor = connector(new URL(url), options);
  const canceller = cancellerOf(name, connectFor);
  return harness({
    kind: 'a2a',
    takesSignals: false,
    name,
    description,
    forUsers: options.forUsers,
    input,
    inputProblem,
    secrets: secretsOf(options),
    uses: [canceller],
    fold,
    run: (turn) => runTask(turn, { name, pollSeconds, connect: connectFor(turn), canceller: canceller.name }),
  });
}

/** The child that a cancel starts, with the remote task's id. The dot in its name keeps it out of listings. */
function cancellerOf(name: string, connectFor: (turn: Turn) => Connect): Definition {
  const definition = harness({
    name,
    fold,
    async run(turn) {
      for (let attempt = 0; ; attempt++) {
        const key = turn.key('cancel');
        const connected = await connectBefore(turn, key, connectFor(turn));
        const cancel = async ({ signal }: StepCall): Promise<void> =>
          (await connected()).cancel(String(turn.input), signal);
        const { error } = await turn.step(key, cancel, {
          effect: 'idempotent',
          timeoutSeconds: REQUEST_SECONDS,
        });
        const seconds = CANCEL_RETRY_SECONDS[attempt];
        if (!error) return;
        if (seconds === undefined) return turn.end({ status: 'failed', stopReason: 'error', error });
        await turn.sleep(turn.key('pause'), { seconds });
      }
    },
  });
  return { ...definition, name: `${name}.cancel` };
}
