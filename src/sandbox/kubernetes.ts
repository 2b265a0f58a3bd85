import { Readable } from 'node:stream';
import { setTimeout } from 'node:timers/promises';
import { isPerdureError, messageOf } from '../kernel/errors.js';
import { misconfigured } from '../kernel/options.js';
import type { Command, CommandResult, Language, LimitName, Sandbox, SandboxBackend, SandboxSpec } from './backend.js';
import { SandboxFolder } from './folder.js';
import { type Execution, explain, KubernetesApi } from './kubernetes/api.js';
import { capture, jobOf, RUN_JOB, refusalIn } from './kubernetes/job.js';
import { type KubernetesOptions, kubernetesSettings, SUBJECT } from './kubernetes/options.js';
import { prepareNamespace, type RunningPod, startPod } from './kubernetes/pods.js';
import { WorkspaceSync } from './kubernetes/sync.js';
import { checkCommand, exceeded, KILLED, limitsFor, MB, sandboxGone, within } from './limits.js';

const NAME = 'kubernetes';
const LANGUAGES: readonly Language[] = ['shell', 'python', 'javascript'];
/** What a Pod must have left, beyond a command's own time, for its files to come and go. */
const SPARE_SECONDS = 60;
const SYNC_MS = 300_000;

/** Sandboxes as Pods. Every process of a command ends with it. */
export function kubernetes(options: KubernetesOptions): SandboxBackend {
  const settings = kubernetesSettings(options);
  const connect = async (): Promise<KubernetesApi> => {
    const api = await KubernetesApi.connect(settings);
    if (!settings.warmPool) await prepareNamespace(api);
    return api;
  };
  let connecting: Promise<KubernetesApi> | undefined;
  return {
    name: NAME,
    isolation: `a Pod without a network, on ${settings.runtimeClassName ?? "the cluster's default runtime"}`,
    languages: LANGUAGES,
    keepsProcesses: false,
    async create(spec) {
      if (spec.network) throw misconfigured(SUBJECT, 'its Pods cannot reach the proxy, so "network" must not be set.');
      if (settings.lifetimeSeconds < 2 * (spec.limits.timeoutSeconds + SPARE_SECONDS))
        throw misconfigured(
          SUBJECT,
          `"lifetimeSeconds" must be ${2 * (spec.limits.timeoutSeconds + SPARE_SECONDS)} or more.`,
        );
      try {
        connecting ??= connect();
        const api = await connecting;
        return new PodSandbox(api, await startPod(api, settings, spec.limits), spec);
      } catch (error) {
        connecting = undefined;
        throw explain(error);
      }
    },
  };
}

class PodSandbox implements Sandbox {
  readonly workspace: string;
  readonly #api: KubernetesApi;
  readonly #pod: RunningPod;
  readonly #spec: SandboxSpec;
  readonly #folder = new SandboxFolder();
  readonly #sync: WorkspaceSync;
  readonly #executions = new Set<Execution>();
  #busy = false;
  /** From the start of a command until its files have been pulled. */
  #used = false;
  #ending: Promise<unknown> | undefined;

  constructor(api: KubernetesApi, pod: RunningPod, spec: SandboxSpec) {
    this.workspace = this.#folder.workspace;
    this.#api = api;
    this.#pod = pod;
    this.#spec = spec;
    this.#sync = new WorkspaceSync(
      (script, stdin) => this.#exec(script, stdin),
      this.workspace,
      3 * spec.limits.diskMb * MB,
    );
  }

  /** A Pod near the end of its lifetime counts as gone, but not to the command that it is finishing. */
  get alive(): boolean {
    const neededSeconds = this.#used ? 0 : this.#spec.limits.timeoutSeconds + SPARE_SECONDS;
    return !this.#ending && Date.now() + neededSeconds * 1000 < this.#pod.endsAt;
  }

  async run(command: Command): Promise<CommandResult> {
    const alive = !this.#ending && Date.now() < this.#pod.endsAt;
    checkCommand(command, { name: NAME, languages: LANGUAGES, alive, busy: this.#busy });
    this.#busy = true;
    this.#used = true;
    try {
      const result = await this.#orDestroy(
        this.#execute(command),
        command.timeoutSeconds ?? this.#spec.limits.timeoutSeconds,
      );
      command.signal?.throwIfAborted();
      return result;
    } finally {
      this.#busy = false;
    }
  }

  push(paths?: readonly string[]): Promise<void> {
    return this.#orDestroy(this.#sync.push(paths));
  }

  async pull(): Promise<void> {
    await this.#orDestroy(this.#sync.pull());
    this.#used = false;
  }

  async destroy(): Promise<void> {
    for (const execution of this.#executions) execution.abandon();
    this.#ending ??= Promise.all([this.#pod.remove(), this.#folder.remove()]);
    await this.#ending;
  }

  async #execute(command: Command): Promise<CommandResult> {
    const limits = limitsFor(command, this.#spec.limits);
    const execution = await this.#exec(RUN_JOB, Readable.from([Buffer.from(jobOf(command, this.#spec))]));
    const output = capture(execution, limits.outputBytes);
    const watch = new AbortController();
    const ending = Promise.race([output.ended, this.#sync.overflow(limits.diskMb * MB, watch.signal)]);
    const end = await within(limits.timeoutSeconds * 1000, ending, command.signal).finally(() => watch.abort());
    execution.abandon();
    const { stdout, stderr } = output.text();
    const exited = typeof end === 'number';
    const stopped = exited ? (end === 0 ? undefined : refusalIn(stderr)) : end === 'aborted' ? undefined : end;
    const limit = (await this.#afterwards(end)) ?? stopped;
    return {
      exitCode: exited && !limit ? end : KILLED,
      stdout,
      stderr,
      ...(limit && { exceeded: exceeded(limit, limits) }),
    };
  }

  /** Ends what still runs, and measures the files. Passing the Pod's memory limit ends its whole container. */
  async #afterwards(end: number | string): Promise<LimitName | undefined> {
    try {
      return (await this.#sync.look()) > this.#spec.limits.diskMb * MB ? 'disk' : undefined;
    } catch (error) {
      const limit = isPerdureError(error, 'limit_exceeded')
        ? 'disk'
        : end === KILLED && (await this.#ranOutOfMemory()) && 'memory';
      if (!limit) throw error;
      await this.destroy();
      return limit;
    }
  }

  /** The kubelet takes a moment to report it. */
  async #ranOutOfMemory(): Promise<boolean> {
    const { core, namespace } = this.#api;
    for (let looks = 0; looks < 20; looks++) {
      const { status } = await core.readNamespacedPod({ namespace, name: this.#pod.pod });
      const [container] = status?.containerStatuses ?? [];
      const ended = container?.state?.terminated ?? container?.lastState?.terminated;
      if (ended) return ended.reason === 'OOMKilled';
      await setTimeout(250);
    }
    return false;
  }

  async #exec(script: string, stdin?: Readable): Promise<Execution> {
    const execution = await this.#api.exec(this.#pod, script, stdin);
    const forget = (): void => void this.#executions.delete(execution);
    this.#executions.add(execution);
    execution.ended.then(forget, forget);
    if (this.#ending) execution.abandon();
    return execution;
  }

  /** After a failure nobody knows what runs in the Pod, or what it holds. */
  async #orDestroy<Result>(work: Promise<Result>, seconds = 0): Promise<Result> {
    try {
      const outcome = await within(
        SYNC_MS + Math.min(seconds, this.#spec.limits.timeoutSeconds) * 1000,
        work.then((result) => ({ result })),
      );
      if (typeof outcome === 'object') return outcome.result;
      throw new Error('its Pod stopped answering');
    } catch (error) {
      await this.destroy();
      throw isPerdureError(error) ? error : sandboxGone(messageOf(error));
    }
  }
}
