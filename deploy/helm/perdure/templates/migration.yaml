{{- /* A hook runs before the release's Secret is made or changed, so it brings its own. */ -}}
{{- define "perdure.hook" -}}
{{ include "perdure.metadata" (list . "migrate") }}
annotations:
  helm.sh/hook: pre-install,pre-upgrade
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}

{{- if .Values.migration.enabled }}
{{- $name := printf "%s-migrate" (include "perdure.name" .) }}
{{- $storesKey := and .Release.IsInstall .Values.firstKey.enabled }}
{{- if or .Values.database.url .Values.firstKey.value }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "perdure.hook" . | nindent 2 }}
data:
  PERDURE_DB: {{ b64enc .Values.database.url | quote }}
  PERDURE_FIRST_KEY: {{ b64enc .Values.firstKey.value | quote }}
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata: {{- include "perdure.hook" . | nindent 2 }}
    helm.sh/hook-weight: '1'
spec:
  backoffLimit: 2
  activeDeadlineSeconds: {{ int .Values.migration.timeoutSeconds }}
  template:
    metadata:
      labels: {{- include "perdure.selector" (list . "migrate") | nindent 8 }}
    spec:
      {{- include "perdure.pod" . | nindent 6 }}
      {{- include "perdure.placement" (omit .Values.server "affinity") | indent 6 }}
      {{- if not .Values.serviceAccount.create }}
      serviceAccountName: {{ include "perdure.serviceAccount" . | quote }}
      {{- end }}
      restartPolicy: Never
      {{ ternary "initContainers" "containers" $storesKey }}:
        - name: migrate
          {{- include "perdure.container" (list . $name) | nindent 10 }}
          args: [migrate]
          resources: {{- toYaml .Values.migration.resources | nindent 12 }}
      {{- /* Only at install, so that revoking this key does not fail every later upgrade. */}}
      {{- if $storesKey }}
      containers:
        - name: first-key
          {{- include "perdure.container" (list . $name) | nindent 10 }}
            {{- with .Values.firstKey }}
            - name: PERDURE_FIRST_KEY
              valueFrom:
                secretKeyRef:
                  name: {{ .existingSecret | default $name | quote }}
                  key: {{ ternary "PERDURE_FIRST_KEY" .existingSecretKey (empty .existingSecret) | quote }}
          args: [keys, create, {{ print "--tenant=" .tenant | quote }}, --role=admin, --name=first, --from-env=PERDURE_FIRST_KEY]
            {{- end }}
          resources: {{- toYaml .Values.migration.resources | nindent 12 }}
      {{- end }}
{{- end }}
