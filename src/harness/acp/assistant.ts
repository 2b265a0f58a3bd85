import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type * as Acp from '@agentclientprotocol/sdk';
import { importOptional, messageOf, PerdureError } from '../adapter.js';
import { type Choices, choose, type Offer, type Selectors } from './choices.js';

export interface Launch {
  command: string;
  args: readonly string[];
  env: Readonly<Record<string, string | undefined>>;
  cwd: string;
  mcpServers: Acp.McpServer[];
}

/** What to ask of an assistant as it starts. */
export interface Opening {
  /** The ACP session to take up, and how the choices were made in it. */
  earlier: string | undefined;
  selectors: Selectors | undefined;
  choices: Choices;
}

export interface Opened {
  sessionId: string;
  selectors: Selectors | undefined;
  /** What a prompt may hold, beside text and links. */
  takes: Acp.PromptCapabilities;
}

/** What an assistant does next, in the order that it did it. */
export type Move =
  | { update: Acp.SessionUpdate }
  | { permission: Acp.RequestPermissionRequest }
  | { stop: Acp.StopReason }
  | { refused: string }
  | { died: string };

const START_MS = 60_000;
// For a cancel to be honoured, and again for the process to exit.
const GRACE_MS = 2000;
const STDERR_CHARS = 1000;
// The worker's other variables hold its keys and its database's password.
const INHERITED = /^(PATH|HOME|USER|LOGNAME|SHELL|TERM|LANG|TMPDIR|TEMP|SYSTEMROOT|APPDATA|USERPROFILE)$/i;
const CANCELLED: Acp.RequestPermissionResponse = { outcome: { outcome: 'cancelled' } };

export function loadSdk(): Promise<typeof Acp> {
  return importOptional('A coding assistant', ['@agentclientprotocol/sdk'], () => import('@agentclientprotocol/sdk'));
}

/** One assistant's process, with one ACP session in it. */
export class Assistant {
  /** Resolves, once the process has gone, to how it went. */
  readonly exited: Promise<string>;
  readonly #sdk: typeof Acp;
  readonly #launch: Launch;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #connection: Acp.ClientConnection;
  readonly #moves: Move[] = [];
  /** Permission prompts that have no answer yet, oldest first. */
  readonly #asking: { options: Acp.PermissionOption[]; answer(response: Acp.RequestPermissionResponse): void }[] = [];
  #onMove: () => void = () => {};
  #sessionId = '';
  #prompt: Promise<unknown> | undefined;
  #stopping: Promise<void> | undefined;

  constructor(sdk: typeof Acp, launch: Launch) {
    const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
    const env = { ...Object.fromEntries(inherited), ...launch.env };
    this.#sdk = sdk;
    this.#launch = launch;
    // In a group of its own, so that the commands which it runs can be ended with it.
    this.#child = spawn(launch.command, launch.args, { cwd: launch.cwd, env, detached: process.platform !== 'win32' });
    this.exited = exitOf(this.#child);
    this.#connection = sdk
      .client({ name: 'perdure' })
      .onNotification('session/update', ({ params }) => {
        if (params.sessionId === this.#sessionId) this.#push({ update: params.update });
      })
      .onRequest('session/request_permission', ({ params }) => this.#ask(params))
      .connect(sdk.ndJsonStream(Writable.toWeb(this.#child.stdin), Readable.toWeb(this.#child.stdout)));
    void this.exited.then(() => this.stop());
  }

  get alive(): boolean {
    return this.#stopping === undefined && !this.#connection.signal.aborted;
  }

  /** Takes up the ACP session `earlier` if the assistant can, or else makes a new one. */
  async open(opening: Opening): Promise<Opened> {
    const late = setTimeout(START_MS, undefined, { ref: false }).then(() => {
      throw new Error(`It did not answer in ${START_MS / 1000} s. Does the command speak ACP?`);
    });
    try {
      const opened = await Promise.race([this.#handshake(opening), late]);
      // Loading replays the whole conversation as updates, which the log has already.
      await setImmediate();
      this.#sessionId = opened.sessionId;
      return opened;
    } catch (error) {
      const said = this.alive ? messageOf(error) : await this.stop().then(() => this.exited);
      const { command, cwd } = this.#launch;
      // Node blames the command for a missing folder.
      const why = existsSync(cwd) ? said : 'there is no such folder.';
      throw new PerdureError('invalid_config', `Cannot start the assistant "${command}" in ${cwd}: ${why}`);
    }
  }

  prompt(prompt: Acp.ContentBlock[]): void {
    this.#prompt = this.#connection.agent
      .request('session/prompt', { sessionId: this.#sessionId, prompt })
      .then(
        ({ stopReason }): Move => ({ stop: stopReason }),
        (error: unknown): Move | undefined => (this.alive ? { refused: messageOf(error) } : undefined),
      )
      // The SDK hands over a response sooner than the updates that came just before it.
      .then(async (move) => {
        await setImmediate();
        this.#prompt = undefined;
        if (move) this.#push(move);
        else void this.stop();
      });
  }

  async next(): Promise<Move> {
    for (;;) {
      const move = this.#moves.shift();
      if (move) return move;
      await new Promise<void>((resolve) => {
        this.#onMove = resolve;
      });
    }
  }

  /** Answers the oldest permission prompt. Never with "always", which would let later calls go unasked. */
  decide(allowed: boolean): void {
    const asked = this.#asking.shift();
    const option = asked?.options.find(({ kind }) => kind === (allowed ? 'allow_once' : 'reject_once'));
    asked?.answer(option ? { outcome: { outcome: 'selected', optionId: option.optionId } } : CANCELLED);
  }

  /** Cancels the prompt under way, asks the process to exit, and then ends it and all that it started. */
  stop(): Promise<void> {
    this.#stopping ??= this.#stop();
    return this.#stopping;
  }

  async #stop(): Promise<void> {
    const grace = (): Promise<void> => setTimeout(GRACE_MS, undefined, { ref: false });
    if (this.#prompt) {
      this.#connection.agent.notify('session/cancel', { sessionId: this.#sessionId }).catch(() => {});
      for (const { answer } of this.#asking.splice(0)) answer(CANCELLED);
      await Promise.race([this.#prompt, this.exited, grace()]);
    }
    this.#child.stdin.end();
    await Promise.race([this.exited, grace()]);
    const { pid } = this.#child;
    try {
      if (pid !== undefined) process.kill(process.platform === 'win32' ? pid : -pid, 'SIGKILL');
    } catch {
      // Nothing was left of it.
    }
    this.#connection.close();
    this.#push({ died: await this.exited });
  }

  async #handshake({ earlier, selectors, choices }: Opening): Promise<Opened> {
    const { agent } = this.#connection;
    const ours = this.#sdk.PROTOCOL_VERSION;
    const { protocolVersion, agentCapabilities: can } = await agent.request('initialize', { protocolVersion: ours });
    if (protocolVersion !== ours) throw new Error(`It speaks ACP ${protocolVersion}, not ${ours}.`);
    const session = await this.#session(earlier, can);
    const { sessionId } = session;
    const before = sessionId === earlier ? (selectors ?? {}) : undefined;
    return {
      sessionId,
      selectors: await choose(agent, session, choices, before),
      takes: can?.promptCapabilities ?? {},
    };
  }

  async #session(earlier: string | undefined, can: Acp.AgentCapabilities | undefined): Promise<Offer> {
    const { agent } = this.#connection;
    const { cwd, mcpServers } = this.#launch;
    if (earlier !== undefined && (can?.sessionCapabilities?.resume || can?.loadSession)) {
      const method = can.sessionCapabilities?.resume ? 'session/resume' : 'session/load';
      // It fails if the assistant keeps its sessions on another machine.
      const loading = agent.request(method, { sessionId: earlier, cwd, mcpServers });
      const loaded = await loading.then((offer) => ({ ...offer, sessionId: earlier })).catch(() => undefined);
      if (loaded) return loaded;
    }
    return agent.request('session/new', { cwd, mcpServers });
  }

  async #ask(permission: Acp.RequestPermissionRequest): Promise<Acp.RequestPermissionResponse> {
    await setImmediate();
    if (this.#stopping) return CANCELLED;
    return new Promise((answer) => {
      this.#asking.push({ options: permission.options, answer });
      this.#push({ permission });
    });
  }

  #push(move: Move): void {
    this.#moves.push(move);
    this.#onMove();
  }
}

function exitOf(child: ChildProcessWithoutNullStreams): Promise<string> {
  let stderr = '';
  child.stdin.on('error', () => {});
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-STDERR_CHARS);
  });
  return new Promise((resolve) => {
    child.on('error', (error) => resolve(error.message));
    child.on('exit', async (code, signal) => {
      await setImmediate();
      resolve(`It exited with ${signal ?? `code ${code}`}. ${stderr}`.trim());
    });
  });
}
