import { checkKeys, misconfigured } from '../../kernel/options.js';
import { checkSeconds } from '../spec.js';

export interface KubernetesOptions {
  /** Give sandboxes one of their own. Default `perdure-sandboxes`. */
  namespace?: string;
  /** It needs `sh`, `tar`, `find`, `stat` and `xargs`, as in Debian or BusyBox, and `python3` and `node` for code. */
  image?: string;
  /** Such as `gvisor` or `kata`. Without one, the code shares the node's kernel. */
  runtimeClassName?: string;
  /** Instead of `image`: the Agent Sandbox `SandboxWarmPool` to claim from. Its template then defines the Pods. */
  warmPool?: string;
  /** Default 1. */
  cpus?: number;
  nodeSelector?: Readonly<Record<string, string>>;
  imagePullSecrets?: readonly string[];
  /** How long a Pod may take to start. Default 120. */
  startSeconds?: number;
  /** When a Pod ends by itself, so that a dead worker's do not run for ever. Default 3600. */
  lifetimeSeconds?: number;
  /** By default `KUBECONFIG`, `~/.kube/config` or the worker's own service account. */
  kubeconfig?: string;
}

export const SUBJECT = 'The Kubernetes sandbox';
const DEFAULTS = { namespace: 'perdure-sandboxes', cpus: 1, startSeconds: 120, lifetimeSeconds: 3600 };
const OF_PODS = ['image', 'cpus', 'nodeSelector', 'imagePullSecrets'] as const;

export type KubernetesSettings = KubernetesOptions & typeof DEFAULTS;

export function kubernetesSettings(options: KubernetesOptions): KubernetesSettings {
  checkKeys(SUBJECT, options, [
    ...new Set([...Object.keys(DEFAULTS), ...OF_PODS, 'runtimeClassName', 'warmPool', 'kubeconfig']),
  ]);
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  const settings: KubernetesSettings = { ...DEFAULTS, ...Object.fromEntries(given) };
  const { image, warmPool, namespace, startSeconds, lifetimeSeconds, cpus } = settings;
  if (!image && !warmPool) throw misconfigured(SUBJECT, 'it needs an "image" or a "warmPool", in "kubernetes".');
  const ignored = warmPool && OF_PODS.find((option) => options[option] !== undefined);
  if (ignored) throw misconfigured(SUBJECT, `with "warmPool", set "${ignored}" in the pool's template instead.`);
  if (!/^[a-z\d]([a-z\d-]{0,61}[a-z\d])?$/.test(namespace))
    throw misconfigured(SUBJECT, `${JSON.stringify(namespace)} is not the name of a namespace.`);
  for (const [option, value] of Object.entries({ startSeconds, lifetimeSeconds, cpus })) checkSeconds(option, value);
  return settings;
}
