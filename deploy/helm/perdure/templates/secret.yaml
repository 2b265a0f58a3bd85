apiVersion: v1
kind: Secret
metadata: {{- include "perdure.metadata" (list . "") | nindent 2 }}
{{- if or .Values.database.url .Values.secretEnv }}
data:
  {{- with .Values.database.url }}
  PERDURE_DB: {{ b64enc . | quote }}
  {{- end }}
  {{- range $name, $value := .Values.secretEnv }}
  {{ quote $name }}: {{ b64enc $value | quote }}
  {{- end }}
{{- end }}
