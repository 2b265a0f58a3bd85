{{/* Short enough for the longest suffix, "-migrate", within a label's 63 characters. */}}
{{- define "perdure.name" -}}
{{- ternary .Release.Name (printf "%s-perdure" .Release.Name) (contains "perdure" .Release.Name) | trunc 55 | trimSuffix "-" -}}
{{- end -}}

{{- define "perdure.serviceAccount" -}}
{{- .Values.serviceAccount.name | default (ternary (include "perdure.name" .) "default" .Values.serviceAccount.create) -}}
{{- end -}}

{{/* The templates below take a list: the root context, and a component's name. */}}
{{- define "perdure.selector" -}}
app.kubernetes.io/name: perdure
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
{{- with last . }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end -}}

{{- define "perdure.metadata" -}}
{{- $root := first . -}}
name: {{ list (include "perdure.name" $root) (last .) | compact | join "-" }}
namespace: {{ $root.Release.Namespace | quote }}
labels:
  {{- include "perdure.selector" . | nindent 2 }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
  helm.sh/chart: {{ printf "%s-%s" $root.Chart.Name $root.Chart.Version | replace "+" "_" }}
{{- end -}}
