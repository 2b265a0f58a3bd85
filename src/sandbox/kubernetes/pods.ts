import { randomBytes, randomInt } from 'node:crypto';
import { setTimeout } from 'node:timers/promises';
import type { V1Pod } from '@kubernetes/client-node';
import { z } from 'zod';
import { misconfigured } from '../../kernel/options.js';
import type { SandboxLimits } from '../backend.js';
import { MOUNT } from '../workspace/tree.js';
import { hasStatus, type KubernetesApi, type Target } from './api.js';
import { DENY_ALL, LABELS, networkProblem, podProblem } from './isolation.js';
import { type KubernetesSettings, SUBJECT } from './options.js';

const POLL_MS = 200;
const CLAIMS = { group: 'extensions.agents.x-k8s.io', version: 'v1beta1', plural: 'sandboxclaims' };
const SANDBOXES = { group: 'agents.x-k8s.io', version: 'v1beta1', plural: 'sandboxes' };
/** A Sandbox that adopted a warm Pod has another name than the Pod. */
const POD_NAME = 'agents.x-k8s.io/pod-name';
const HOPELESS = /^(ImagePullBackOff|InvalidImageName|ErrImageNeverPull|CreateContainerConfigError)$/;

const Claim = z.object({ status: z.object({ sandbox: z.object({ name: z.string().min(1) }) }) });
const Adopted = z.object({ metadata: z.object({ annotations: z.object({ [POD_NAME]: z.string() }) }) });

export interface RunningPod extends Target {
  /** When it ends by itself, by this machine's clock. */
  endsAt: number;
  remove(): Promise<void>;
}

/** Puts the denial in place before any Pod, and removes the Pods that outlived a dead worker. */
export async function prepareNamespace({ core, networking, namespace }: KubernetesApi): Promise<void> {
  const { items } = await networking.listNamespacedNetworkPolicy({ namespace });
  if (networkProblem(LABELS, items) !== undefined) {
    await networking.createNamespacedNetworkPolicy({ namespace, body: DENY_ALL }).catch((error) => {
      if (!hasStatus(error, 409)) throw error;
    });
  }
  const labelSelector = Object.entries(LABELS).map((label) => label.join('='));
  await core.deleteCollectionNamespacedPod({
    namespace,
    labelSelector: labelSelector.join(),
    fieldSelector: 'status.phase=Failed',
  });
}

/** Makes or claims a Pod, waits for it, and checks that it is isolated. */
export async function startPod(
  api: KubernetesApi,
  settings: KubernetesSettings,
  limits: SandboxLimits,
): Promise<RunningPod> {
  const { core, custom, networking, namespace } = api;
  const { warmPool, lifetimeSeconds, runtimeClassName } = settings;
  const name = `perdure-${randomBytes(8).toString('hex')}`;
  const endsAt = Date.now() + lifetimeSeconds * 1000;
  const remove = async (): Promise<void> => {
    const removal = warmPool
      ? custom.deleteNamespacedCustomObject({ ...CLAIMS, namespace, name })
      : core.deleteNamespacedPod({ namespace, name, gracePeriodSeconds: 1 });
    // If the cluster is away, the Pod's lifetime ends it.
    await removal.catch(() => {});
  };
  try {
    if (warmPool)
      await custom.createNamespacedCustomObject({ ...CLAIMS, namespace, body: claimOf(name, warmPool, endsAt) });
    else await core.createNamespacedPod({ namespace, body: podOf(name, settings, limits) });
    const pod = await untilRunning(settings, () =>
      warmPool ? claimed(api, name) : core.readNamespacedPod({ namespace, name }),
    );
    const { items } = await networking.listNamespacedNetworkPolicy({ namespace });
    const problem = podProblem(pod, runtimeClassName) ?? networkProblem(pod.metadata?.labels ?? {}, items);
    if (problem) throw misconfigured(SUBJECT, `no code was run in the Pod ${pod.metadata?.name}, because ${problem}.`);
    return { pod: pod.metadata?.name ?? name, container: pod.spec?.containers[0]?.name ?? '', endsAt, remove };
  } catch (error) {
    await remove();
    throw error;
  }
}

async function claimed({ core, custom, namespace }: KubernetesApi, name: string): Promise<V1Pod | undefined> {
  const claim = Claim.safeParse(await custom.getNamespacedCustomObject({ ...CLAIMS, namespace, name })).data;
  if (!claim) return undefined;
  const own = claim.status.sandbox.name;
  try {
    const sandbox = Adopted.safeParse(await custom.getNamespacedCustomObject({ ...SANDBOXES, namespace, name: own }));
    return await core.readNamespacedPod({ namespace, name: sandbox.data?.metadata.annotations[POD_NAME] ?? own });
  } catch (error) {
    if (hasStatus(error, 404)) return undefined;
    throw error;
  }
}

async function untilRunning(
  { startSeconds }: KubernetesSettings,
  look: () => Promise<V1Pod | undefined>,
): Promise<V1Pod> {
  for (const giveUpAt = Date.now() + startSeconds * 1000; ; await setTimeout(POLL_MS)) {
    const pod = await look();
    const { phase, containerStatuses, conditions, message } = pod?.status ?? {};
    const { running, waiting, terminated } = containerStatuses?.[0]?.state ?? {};
    if (pod && running) return pod;
    const ended = phase === 'Failed' || phase === 'Succeeded';
    if (!ended && !HOPELESS.test(waiting?.reason ?? '') && Date.now() < giveUpAt) continue;
    const said =
      message ?? waiting?.message ?? terminated?.message ?? conditions?.find((each) => each.message)?.message;
    const reason = pod ? (said ?? phase) : "its claim was given none. Is Agent Sandbox's controller running?";
    throw misconfigured(SUBJECT, `a Pod did not start, so no code was run: ${reason}`);
  }
}

function claimOf(name: string, warmPool: string, endsAt: number): object {
  return {
    apiVersion: `${CLAIMS.group}/${CLAIMS.version}`,
    kind: 'SandboxClaim',
    metadata: { name, labels: LABELS },
    spec: {
      warmPoolRef: { name: warmPool },
      lifecycle: { shutdownTime: new Date(endsAt).toISOString(), shutdownPolicy: 'Delete' },
    },
  };
}

/** It meets the `restricted` Pod Security Standard. */
function podOf(name: string, settings: KubernetesSettings, { memoryMb, diskMb }: SandboxLimits): V1Pod {
  const { image, runtimeClassName, nodeSelector, imagePullSecrets, lifetimeSeconds, cpus } = settings;
  // The kernel counts processes by user across the whole node, so each Pod gets its own.
  const user = randomInt(10_000, 65_000);
  return {
    metadata: { name, labels: LABELS },
    spec: {
      runtimeClassName,
      nodeSelector,
      imagePullSecrets: imagePullSecrets?.map((secret) => ({ name: secret })),
      restartPolicy: 'Never',
      activeDeadlineSeconds: Math.ceil(lifetimeSeconds),
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      dnsPolicy: 'None',
      dnsConfig: { nameservers: ['127.0.0.1'] },
      securityContext: {
        runAsNonRoot: true,
        runAsUser: user,
        runAsGroup: user,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      // Room for one file past the limit: the kubelet evicts a Pod that passes this, and then the model is not told why.
      volumes: [
        { name: 'workspace', emptyDir: { sizeLimit: `${3 * diskMb}Mi` } },
        { name: 'tmp', emptyDir: { medium: 'Memory', sizeLimit: `${Math.ceil(memoryMb / 2)}Mi` } },
      ],
      containers: [
        {
          name: 'sandbox',
          image,
          // A shell that waits also reaps what commands leave behind.
          command: ['sh', '-c', 'while :; do sleep 3600 & wait; done 2>/dev/null'],
          volumeMounts: [
            { name: 'workspace', mountPath: MOUNT },
            { name: 'tmp', mountPath: '/tmp' },
          ],
          resources: { requests: { cpu: '10m', memory: '32Mi' }, limits: { cpu: `${cpus}`, memory: `${memoryMb}Mi` } },
          securityContext: {
            allowPrivilegeEscalation: false,
            readOnlyRootFilesystem: true,
            capabilities: { drop: ['ALL'] },
          },
        },
      ],
    },
  };
}
