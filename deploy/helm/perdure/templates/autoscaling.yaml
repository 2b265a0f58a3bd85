{{- /* Workers follow whichever gauge asks for more. On the queue alone, they would go as soon as they had emptied it. */ -}}
{{- with .Values.autoscaling }}
{{- $targets := dict "perdure_queue_depth" .queuedPerWorker "perdure_active_sessions" .runningPerWorker }}
{{- $name := include "perdure.name" $ }}
{{- if eq .mode "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "perdure.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: { name: {{ $name }}-worker }
  minReplicaCount: {{ .minReplicas }}
  maxReplicaCount: {{ .maxReplicas }}
  pollingInterval: {{ .keda.pollingIntervalSeconds }}
  advanced:
    horizontalPodAutoscalerConfig:
      name: {{ $name }}-worker
      behavior: {{- toYaml .behavior | nindent 8 }}
  triggers:
    {{- $pods := printf "{namespace=%q,pod=~\"%s-(server|worker)-.+\"}" $.Release.Namespace $name }}
    {{- $queries := dict
      "perdure_queue_depth" (printf "max(perdure_queue_depth%s)" $pods)
      "perdure_active_sessions" (printf "sum(perdure_active_sessions%s)" $pods) }}
    {{- range $metric, $target := $targets }}
    - type: prometheus
      name: {{ $metric }}
      metricType: AverageValue
      metadata:
        serverAddress: {{ quote $.Values.autoscaling.keda.prometheusUrl }}
        query: {{ get $queries $metric | quote }}
        threshold: {{ int $target | quote }}
        # No answer does not mean no work.
        ignoreNullValues: 'false'
      {{- with $.Values.autoscaling.keda.authentication }}
      authenticationRef: { name: {{ quote . }} }
      {{- end }}
    {{- end }}
{{- else if eq .mode "hpa" }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "perdure.metadata" (list $ "worker") | nindent 2 }}
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-worker }
  minReplicas: {{ .minReplicas }}
  maxReplicas: {{ .maxReplicas }}
  behavior: {{- toYaml .behavior | nindent 4 }}
  metrics:
    {{- range $metric, $target := $targets }}
    - type: External
      external:
        metric:
          name: {{ $metric }}
          {{- with $.Values.autoscaling.hpa.selector }}
          selector:
            matchLabels: {{- toYaml . | nindent 14 }}
          {{- end }}
        target: { type: AverageValue, averageValue: {{ int $target | quote }} }
    {{- end }}
{{- end }}
{{- end }}
