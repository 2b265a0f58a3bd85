{{/* What servers, workers and the migration have in common. */}}
{{- define "perdure.pod" -}}
automountServiceAccountToken: {{ .Values.serviceAccount.mountToken }}
# A Service called "perdure" would otherwise fill the environment with PERDURE_PORT and the like.
enableServiceLinks: false
# The Pod's first process then reaps the orphans of tools and MCP servers, which Node would not.
shareProcessNamespace: true
securityContext: {{- toYaml .Values.podSecurityContext | nindent 2 }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
volumes:
  - name: tmp
    emptyDir: { sizeLimit: {{ quote .Values.tmpSize }} }
  {{- with .Values.volumes }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* Takes a list: the root context, and the name of the chart's Secret that holds `database.url`. Ends in `env`. */}}
{{- define "perdure.container" -}}
{{- $values := (first .).Values -}}
{{- with $values.image -}}
image: {{ ternary (printf "%s:%s" .repository .tag) (printf "%s@%s" .repository .digest) (empty .digest) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext: {{- toYaml $values.securityContext | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - { name: tmp, mountPath: /tmp }
  {{- with $values.volumeMounts }}{{ toYaml . | nindent 2 }}{{ end }}
env:
  - name: PERDURE_DB
    valueFrom:
      secretKeyRef:
        name: {{ $values.database.existingSecret | default (last .) | quote }}
        key: {{ ternary "PERDURE_DB" $values.database.existingSecretKey (empty $values.database.existingSecret) | quote }}
  - { name: PERDURE_LEASE_MS, value: {{ int64 $values.leaseMs | quote }} }
  - { name: HOME, value: /tmp }
  {{- with $values.env }}{{ toYaml . | nindent 2 }}{{ end }}
{{- end -}}

{{/* Takes `server` or `worker` from the values. */}}
{{- define "perdure.placement" -}}
{{- range $key, $value := pick . "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end -}}
