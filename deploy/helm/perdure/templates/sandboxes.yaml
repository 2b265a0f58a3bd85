{{- with .Values.sandboxes }}
{{- if .enabled }}
{{- if not $.Values.serviceAccount.mountToken }}
{{- fail "Set serviceAccount.mountToken to true: workers need their token to start sandboxes." }}
{{- end }}
{{- if eq .namespace $.Release.Namespace }}
{{- fail "Set sandboxes.namespace to another namespace than the release's: workers may enter any Pod in it." }}
{{- end }}
{{- $own := dict "namespace" .namespace "name" (printf "%s-%s" $.Release.Namespace (include "perdure.name" $)) }}
{{- $metadata := merge $own (include "perdure.metadata" (list $ "sandboxes") | fromYaml) }}
{{- if .createNamespace }}
---
apiVersion: v1
kind: Namespace
metadata:
  name: {{ quote .namespace }}
  labels: { pod-security.kubernetes.io/enforce: restricted }
{{- end }}
---
# Every Pod in the namespace, in both directions. Workers reach them through the API server.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- toYaml $metadata | nindent 2 }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  - { apiGroups: [''], resources: [pods/exec], verbs: [get, create] }
  - { apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: [list] }
  {{- if .agentSandbox }}
  - { apiGroups: [''], resources: [pods], verbs: [get] }
  - { apiGroups: [agents.x-k8s.io], resources: [sandboxes], verbs: [get] }
  - { apiGroups: [extensions.agents.x-k8s.io], resources: [sandboxclaims], verbs: [get, create, delete] }
  {{- else }}
  - { apiGroups: [''], resources: [pods], verbs: [get, create, delete, deletecollection] }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ quote $metadata.name }} }
subjects:
  - kind: ServiceAccount
    name: {{ include "perdure.serviceAccount" $ | quote }}
    namespace: {{ quote $.Release.Namespace }}
{{- end }}
{{- end }}
