{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- $own := dict "name" (include "perdure.serviceAccount" .) "annotations" .Values.serviceAccount.annotations }}
  {{- merge $own (include "perdure.metadata" (list . "") | fromYaml) | toYaml | nindent 2 }}
automountServiceAccountToken: false
{{- end }}
