{{- define "outgate.hook" -}}
name: outgate-uninstall
annotations:
  helm.sh/hook: pre-delete
  helm.sh/hook-weight: {{ quote . }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
  helm.sh/hook-output-log-policy: hook-failed
{{- end }}

{{- define "outgate.cleaners" -}}
patch:
  - {op: replace, path: /spec/updateStrategy/rollingUpdate/maxUnavailable, value: 100%}
  - {op: replace, path: /spec/template/spec/initContainers/0/command/1, value: uninstall}
  - {op: replace, path: /spec/template/spec/volumes, value: [{name: node, hostPath: {path: /}}]}
  - op: replace
    path: /spec/template/spec/containers
    value:
      - name: done
        image: {{ include "outgate.image" . | quote }}
        command: [sleep, 1000d]
        securityContext:
          {{- include "outgate.unprivileged" . | nindent 10 }}
{{- end }}

{{- $namespace := quote .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ $namespace }}
  {{- include "outgate.hook" 0 | nindent 2 }}
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
{{- range $kind, $rule := dict
  "ClusterRole" `{apiGroups: [""], resources: [pods], verbs: [list]}`
  "Role" `{apiGroups: [apps], resources: [daemonsets], resourceNames: [outgate-agent], verbs: [get, patch]}` }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- if eq $kind "Role" }}
  namespace: {{ $namespace }}
  {{- end }}
  {{- include "outgate.hook" 0 | nindent 2 }}
rules: [{{ $rule }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- if eq $kind "Role" }}
  namespace: {{ $namespace }}
  {{- end }}
  {{- include "outgate.hook" 1 | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: outgate-uninstall}
subjects: [{kind: ServiceAccount, name: outgate-uninstall, namespace: {{ $namespace }}}]
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ $namespace }}
  {{- include "outgate.hook" 2 | nindent 2 }}
spec:
  backoffLimit: 0
  template:
    spec:
      serviceAccountName: outgate-uninstall
      restartPolicy: Never
      nodeSelector: {{ toJson .Values.nodeSelector }}
      containers:
        - name: uninstall
          image: {{ include "outgate.image" . | quote }}
          command:
            - outgate-uninstall
            - {{ (include "outgate.cleaners" . | fromYaml).patch | toJson | quote }}
          securityContext:
            {{- include "outgate.unprivileged" . | nindent 12 }}
