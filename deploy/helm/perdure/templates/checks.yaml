{{- /* What values.schema.json cannot say, or cannot say clearly. */ -}}
{{- with .Values }}
{{- if not (and .image.repository (or .image.tag .image.digest)) }}
{{- fail "Set image.repository and image.tag (or image.digest) to an image that holds your agents: see docs/kubernetes.md." }}
{{- end }}
{{- if eq (empty .database.url) (empty .database.existingSecret) }}
{{- fail "Set one of database.existingSecret and database.url: servers and workers share a PostgreSQL database." }}
{{- end }}
{{- if and $.Release.IsInstall .firstKey.enabled }}
{{- if eq (empty .firstKey.value) (empty .firstKey.existingSecret) }}
{{- fail "Set one of firstKey.existingSecret and firstKey.value, such as from `openssl rand -hex 32`: servers do not start without a key." }}
{{- end }}
{{- if not .migration.enabled }}
{{- fail "The migration stores the first key. Without it, run `perdure keys create` yourself and set firstKey.enabled to false." }}
{{- end }}
{{- end }}
{{- if hasKey .secretEnv "PERDURE_DB" }}
{{- fail "Set the database with database.url, not with secretEnv.PERDURE_DB." }}
{{- end }}
{{- if and .ingress.enabled (not .ingress.host) }}
{{- fail "Set ingress.host to the name that clients will use." }}
{{- end }}
{{- if and .networkPolicy.enabled .networkPolicy.egress.enabled (not .networkPolicy.egress.database) }}
{{- fail "Set networkPolicy.egress.database to where PostgreSQL is, or no Pod could reach it." }}
{{- end }}
{{- if ne .autoscaling.mode "none" }}
{{- if gt (int .autoscaling.minReplicas) (int .autoscaling.maxReplicas) }}
{{- fail "autoscaling.minReplicas is above autoscaling.maxReplicas." }}
{{- end }}
{{- if and (eq .autoscaling.mode "hpa") (not .autoscaling.minReplicas) }}
{{- fail "Only KEDA scales to zero: set autoscaling.mode to keda, or autoscaling.minReplicas to 1." }}
{{- end }}
{{- if and (eq .autoscaling.mode "keda") (not .autoscaling.keda.prometheusUrl) }}
{{- fail "Set autoscaling.keda.prometheusUrl to a Prometheus that scrapes these Pods." }}
{{- end }}
{{- if gt (int .autoscaling.runningPerWorker) (int .worker.concurrency) }}
{{- fail "Set autoscaling.runningPerWorker under worker.concurrency, or workers would be removed while they are full." }}
{{- end }}
{{- end }}
{{- end }}
