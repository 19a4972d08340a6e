{{- define "outgate.image" -}}
{{ required "push what `make image` builds, and name it with --set image=..." .Values.image }}
{{- end }}

{{- define "outgate.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "outgate.unprivileged" -}}
{{ include "outgate.confined" . }}
runAsNonRoot: true
{{- end }}

{{/* Any value as a literal of CEL, whose lists and maps are otherwise of one type. */}}
{{- define "outgate.cel" -}}
{{- if kindIs "map" . -}}
{ {{- range $i, $key := keys . | sortAlpha }}{{ if $i }}, {{ end -}}
{{ toJson $key }}: dyn({{ include "outgate.cel" (get $ $key) }}){{ end -}} }
{{- else if kindIs "slice" . -}}
[{{ range $i, $item := . }}{{ if $i }}, {{ end }}dyn({{ include "outgate.cel" $item }}){{ end }}]
{{- else -}}
{{ toJson . }}
{{- end -}}
{{- end }}

{{/*
A pod is fenced by its own class or label, or by its namespace's label. Each admission policy comes
once for each, so that no other pod is ever matched, and no fault here can hold one up. Any value of
the label but "false" counts, so that a slip leaves nothing unfenced.
*/}}
{{- define "outgate.match" -}}
failurePolicy: Fail
{{- if eq .by "class" }}
matchConditions:
  - name: fenced
    expression: >-
      object.spec.?runtimeClassName.orValue("") == "outgate" ||
      object.metadata.?labels["outgate.internal/fenced"].orValue("false") != "false"
{{- end }}
matchConstraints:
  {{- if eq .by "namespace" }}
  namespaceSelector:
    matchExpressions:
      - {key: outgate.internal/fenced, operator: Exists}
      - {key: outgate.internal/fenced, operator: NotIn, values: ["false"]}
      - {key: kubernetes.io/metadata.name, operator: NotIn, values: [{{ quote .namespace }}]}
  {{- end }}
  resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
    {{- if .updates }}
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods, pods/ephemeralcontainers]
    {{- end }}
{{- end }}

{{/* Empty on a cluster that does not serve them. */}}
{{- define "outgate.mutations" -}}
{{- $found := "" }}
{{- range list "v1beta1" "v1" }}
{{- $version := printf "admissionregistration.k8s.io/%s" . }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" $version) }}
{{- $found = $version }}
{{- end }}
{{- end }}
{{- $found }}
{{- end }}

{{- define "outgate.guard" -}}
name: outgate-guard
image: {{ include "outgate.image" . | quote }}
imagePullPolicy: IfNotPresent
command: [/bin/outgate-guard]
terminationMessagePolicy: FallbackToLogsOnError
volumeMounts:
  - {name: outgate, mountPath: /run/outgate, readOnly: true}
resources:
  requests: {cpu: 100m, memory: 32Mi}
  limits: {cpu: 100m, memory: 32Mi}
securityContext:
  {{- include "outgate.unprivileged" . | nindent 2 }}
  runAsUser: 65534
{{- end }}

{{- define "outgate.variables" -}}
{{- range list "SSL_CERT_FILE" "CURL_CA_BUNDLE" "GIT_SSL_CAINFO" "REQUESTS_CA_BUNDLE" "PIP_CERT"
  "NODE_EXTRA_CA_CERTS" "CARGO_HTTP_CAINFO" "AWS_CA_BUNDLE" "DENO_CERT" "HTTPLIB2_CA_CERTS"
  "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" "CONDA_SSL_VERIFY" "MAMBA_SSL_VERIFY" "BUNDLE_SSL_CA_CERT"
  "NIX_SSL_CERT_FILE" "HEX_CACERTS_PATH" "PERL_LWP_SSL_CA_FILE" "CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE" }}
{{ . }}: /run/outgate/ca-bundle.pem
{{- end }}
JAVA_TOOL_OPTIONS: -Djavax.net.ssl.trustStore=/run/outgate/cacerts
{{- end }}
