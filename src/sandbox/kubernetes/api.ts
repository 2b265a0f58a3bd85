import { PassThrough, type Readable, Writable } from 'node:stream';
import type * as Client from '@kubernetes/client-node';
import { isPerdureError, messageOf, type PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { importOptional } from '../../kernel/optional.js';
import { misconfigured } from '../../kernel/options.js';
import { sandboxGone } from '../limits.js';
import { type KubernetesSettings, SUBJECT } from './options.js';

/** What the client falls back on when it finds no configuration. Whatever listens there is no cluster of ours. */
const NO_CLUSTER = 'http://localhost:8080';
/** The first protocol that can end standard input, from Kubernetes 1.30. */
const PROTOCOL = 'v5.channel.k8s.io';
const PING_MS = 20_000;

export interface Target {
  pod: string;
  container: string;
}

/** A script that is running in a Pod. Both streams must be read, or it will stall. */
export interface Execution {
  stdout: Readable;
  stderr: Readable;
  /** The exit code. It rejects if the connection ends without one. */
  ended: Promise<number>;
  /** Drops the connection, which does not end the script. */
  abandon(): void;
}

/** One namespace of a cluster. */
export class KubernetesApi {
  readonly namespace: string;
  readonly core: Client.CoreV1Api;
  readonly networking: Client.NetworkingV1Api;
  readonly custom: Client.CustomObjectsApi;
  readonly #exec: Client.Exec;

  private constructor(client: typeof Client, { namespace, kubeconfig }: KubernetesSettings) {
    const config = new client.KubeConfig();
    if (kubeconfig === undefined) config.loadFromDefault();
    else config.loadFromFile(kubeconfig);
    if ((config.getCurrentCluster()?.server ?? NO_CLUSTER) === NO_CLUSTER)
      throw misconfigured(SUBJECT, 'it found no cluster. Set KUBECONFIG, or in a Pod mount a service account token.');
    this.namespace = namespace;
    this.core = config.makeApiClient(client.CoreV1Api);
    this.networking = config.makeApiClient(client.NetworkingV1Api);
    this.custom = config.makeApiClient(client.CustomObjectsApi);
    this.#exec = new client.Exec(config);
  }

  static async connect(settings: KubernetesSettings): Promise<KubernetesApi> {
    const client = await importOptional(SUBJECT, ['@kubernetes/client-node'], () => import('@kubernetes/client-node'));
    return new KubernetesApi(client, settings);
  }

  async exec({ pod, container }: Target, script: string, stdin?: Readable): Promise<Execution> {
    const streams = { stdout: new PassThrough(), stderr: new PassThrough() };
    let status: Client.V1Status | undefined;
    let pause = (_until: Readable): void => {};
    // The client writes without looking back, so a slow reader has to stop the socket.
    const into = (stream: PassThrough): Writable =>
      new Writable({
        write(chunk, _encoding, done) {
          if (!stream.destroyed && !stream.write(chunk)) pause(stream);
          done();
        },
      });
    const [stdout, stderr] = [into(streams.stdout), into(streams.stderr)];
    const socket = await this.#exec
      .exec(this.namespace, pod, container, ['sh', '-c', script], stdout, stderr, stdin ?? null, false, (last) => {
        status = last;
      })
      .catch((error) => Promise.reject(sandboxGone(`the Pod ${pod} cannot be entered (${messageOf(error)})`)));
    pause = (stream) => {
      if (socket.isPaused) return;
      socket.pause();
      stream.once('drain', () => socket.resume());
    };
    // Load balancers close a connection that is silent for long.
    const pings = setInterval(() => socket.ping(), PING_MS);
    const ended = new Promise<void>((resolve) => socket.once('close', resolve)).then(() => {
      clearInterval(pings);
      for (const stream of Object.values(streams)) stream.end();
      return exitCodeOf(status);
    });
    ended.catch(() => {});
    if (socket.protocol === PROTOCOL) return { ...streams, ended, abandon: () => socket.terminate() };
    socket.terminate();
    throw misconfigured(SUBJECT, 'it needs Kubernetes 1.30 or later.');
  }
}

function exitCodeOf(status: Client.V1Status | undefined): number {
  if (status?.status === 'Success') return 0;
  const code = status?.details?.causes?.find(({ reason }) => reason === 'ExitCode')?.message;
  if (code === undefined) throw sandboxGone(status?.message ?? 'the connection to its Pod was lost');
  return Number(code);
}

export function hasStatus(error: unknown, code: number): boolean {
  return error instanceof Error && 'code' in error && error.code === code;
}

/** The API server's own words, without the headers that the client adds. */
export function explain(error: unknown): PerdureError {
  if (isPerdureError(error)) return error;
  let said = messageOf(error);
  try {
    const body: unknown = isRecord(error) && typeof error.body === 'string' ? JSON.parse(error.body) : undefined;
    if (isRecord(body) && typeof body.message === 'string') said = body.message;
  } catch {
    // A proxy answered, not the API server.
  }
  const advice = hasStatus(error, 403) ? ' See the permissions in docs/sandboxes.md.' : '';
  return misconfigured(SUBJECT, `no Pod was started, so no code was run: ${said}.${advice}`);
}
