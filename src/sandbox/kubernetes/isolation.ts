import type { V1LabelSelector, V1NetworkPolicy, V1Pod } from '@kubernetes/client-node';

export const LABELS = { 'app.kubernetes.io/name': 'perdure-sandbox' };

/** Naming both directions without a rule denies both. */
export const DENY_ALL: V1NetworkPolicy = {
  metadata: { name: 'perdure-sandbox', labels: LABELS },
  spec: { podSelector: { matchLabels: LABELS }, policyTypes: ['Ingress', 'Egress'] },
};

/** Policies add up, so one that allows something undoes the denial of another. */
export function networkProblem(
  labels: Readonly<Record<string, string>>,
  policies: readonly V1NetworkPolicy[],
): string | undefined {
  const applying = policies.filter(({ spec }) => selects(spec?.podSelector ?? {}, labels));
  const open = applying.find(({ spec }) => spec?.ingress?.length || spec?.egress?.length);
  if (open) return `the NetworkPolicy "${open.metadata?.name}" gives it a network`;
  const denied = applying.flatMap(({ spec }) => spec?.policyTypes ?? []);
  return denied.includes('Ingress') && denied.includes('Egress') ? undefined : 'no NetworkPolicy denies it the network';
}

function selects(
  { matchLabels = {}, matchExpressions = [] }: V1LabelSelector,
  labels: Readonly<Record<string, string>>,
): boolean {
  return (
    Object.entries(matchLabels).every(([key, value]) => labels[key] === value) &&
    matchExpressions.every(({ key, operator, values }) => {
      const holds = Object.hasOwn(labels, key) && (!values?.length || values.includes(labels[key] ?? ''));
      return operator === 'In' || operator === 'Exists' ? holds : !holds;
    })
  );
}

/** Judges the Pod as it runs, since a template or an admission webhook has had its say. */
export function podProblem({ spec }: V1Pod, runtimeClassName: string | undefined): string | undefined {
  const own = spec?.containers[0]?.securityContext;
  const security = { ...spec?.securityContext, ...own };
  const volumes = spec?.volumes ?? [];
  const problems: [unknown, string][] = [
    [spec?.hostNetwork || spec?.hostPID || spec?.hostIPC, "it shares the node's namespaces"],
    [spec?.containers.length !== 1 || spec.shareProcessNamespace, 'it must have one container, alone in its namespace'],
    [spec?.automountServiceAccountToken !== false, '"automountServiceAccountToken" is not false'],
    [spec?.enableServiceLinks !== false, '"enableServiceLinks" is not false'],
    [
      volumes.some(({ emptyDir, configMap }) => !emptyDir && !configMap),
      'it has a volume that is no emptyDir or ConfigMap',
    ],
    [!security.runAsNonRoot, '"runAsNonRoot" is not true'],
    [own?.privileged || own?.allowPrivilegeEscalation !== false, '"allowPrivilegeEscalation" is not false'],
    [runtimeClassName && spec?.runtimeClassName !== runtimeClassName, `its runtime class is not ${runtimeClassName}`],
  ];
  return problems.find(([found]) => found)?.[1];
}
