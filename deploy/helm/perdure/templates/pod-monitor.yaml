{{- if .Values.podMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- merge (include "perdure.metadata" (list . "") | fromYaml) (dict "labels" .Values.podMonitor.labels) | toYaml | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "perdure.selector" (list . "") | nindent 6 }}
  podTargetLabels: [app.kubernetes.io/instance, app.kubernetes.io/component]
  podMetricsEndpoints:
    - { port: http, path: /metrics, interval: {{ .Values.podMonitor.interval }} }
{{- end }}
