{{- $groups := "apiGroups: [outgate.internal]" }}
{{- $rules := dict
  "outgate-agent" (list
    (printf "{%s, resources: [egresspolicies, egressceilings], verbs: [list, watch]}" $groups)
    `{apiGroups: [""], resources: [namespaces, pods], verbs: [list, watch]}`
    `{apiGroups: [""], resources: [events], verbs: [create]}`)
  "outgate-status" (list
    (printf "{%s, resources: [egresspolicies, egressceilings], verbs: [list, watch]}" $groups)
    (printf "{%s, resources: [egresspolicies/status, egressceilings/status], verbs: [patch]}" $groups)) }}
{{- range $name, $list := $rules }}
apiVersion: v1
kind: ServiceAccount
metadata: {name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}
imagePullSecrets: {{ toJson $.Values.imagePullSecrets }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $name }}}
rules:
  {{- range $list }}
  - {{ . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $name }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote $.Release.Namespace }}}]
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: outgate-agent, namespace: {{ quote .Release.Namespace }}}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [outgate-secrets], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: outgate-agent, namespace: {{ quote .Release.Namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: outgate-agent}
subjects: [{kind: ServiceAccount, name: outgate-agent, namespace: {{ quote .Release.Namespace }}}]
---
# Bound to nobody, and not part of the stock roles: who may run code need not choose where it reaches.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: outgate-policy-editor}
rules:
  - apiGroups: [outgate.internal]
    resources: [egresspolicies]
    verbs: [get, list, watch, create, update, patch, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: outgate-policy-viewer
  labels: {rbac.authorization.k8s.io/aggregate-to-view: "true"}
rules:
  - {apiGroups: [outgate.internal], resources: [egresspolicies], verbs: [get, list, watch]}
