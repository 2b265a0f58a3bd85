{{- range $component := list "server" "worker" }}
{{- $budget := (get $.Values $component).disruptionBudget }}
{{- if $budget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "perdure.metadata" (list $ $component) | nindent 2 }}
spec:
  maxUnavailable: {{ $budget.maxUnavailable }}
  # Or a database outage, which makes every Pod unready, would also block every node drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "perdure.selector" (list $ $component) | nindent 6 }}
{{- end }}
{{- end }}
