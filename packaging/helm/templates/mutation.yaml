{{- $version := include "outgate.mutations" . }}
{{- $variables := list }}
{{- range $name, $value := mergeOverwrite (include "outgate.variables" . | fromYaml) .Values.variables }}
{{- $variables = append $variables (dict "name" $name "value" (toString $value)) }}
{{- end }}
{{- $guard := include "outgate.guard" . | fromYaml }}
{{- $uid := fromYaml "{name: OUTGATE_POD_UID, valueFrom: {fieldRef: {fieldPath: metadata.uid}}}" }}
{{- range $by := $version | empty | ternary (list) (list "class" "namespace") }}
{{- $match := include "outgate.match" (dict "by" $by "namespace" $.Release.Namespace) }}
# Gives a pod what validation.yaml demands, and the CA. Each step may run twice.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata: {name: outgate-by-{{ $by }}}
spec:
  {{- $match | nindent 2 }}
  reinvocationPolicy: IfNeeded
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.metadata.labels) ? [] :
            [JSONPatch{op: "add", path: "/metadata/labels", value: {}}]) +
          [JSONPatch{op: "add", path: "/metadata/labels/outgate.internal~1fenced", value: "true"},
           JSONPatch{op: "add", path: "/spec/runtimeClassName",
                     value: object.spec.?runtimeClassName.orValue("outgate")},
           JSONPatch{op: "add", path: "/spec/volumes", value:
             object.spec.?volumes.orValue([]).filter(v, v.name != "outgate") +
             [{{ include "outgate.cel" (dict "name" "outgate" "emptyDir" dict) }}]},
           JSONPatch{op: "add", path: "/spec/initContainers", value:
             [{{ include "outgate.cel" $guard }}] +
             object.spec.?initContainers.orValue([]).filter(c, c.name != "outgate-guard")}]
    {{- range list "initContainers" "containers" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.{{ . }}.transformList(i, c, c.name != "outgate-guard",
            JSONPatch{op: "add", path: "/spec/{{ . }}/" + string(i) + "/volumeMounts", value:
              c.?volumeMounts.orValue([]).filter(m, m.name != "outgate") +
              {{ include "outgate.cel" $guard.volumeMounts }}}) +
          object.spec.{{ . }}.transformList(i, c, c.name != "outgate-guard",
            JSONPatch{op: "add", path: "/spec/{{ . }}/" + string(i) + "/env", value:
              {{ include "outgate.cel" $variables }}
                .filter(ours, !c.?env.orValue([]).exists(own, own.name == ours.name)) +
              c.?env.orValue([])})
    {{- end }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata: {name: outgate-by-{{ $by }}}
spec:
  policyName: outgate-by-{{ $by }}
---
# Runs for each EgressPolicy of the pod's namespace, and sets the placeholders of its secrets as the
# task will make them: outgate_secret_NAME_UID. A mistake here can give a pod no more access.
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicy
metadata: {name: outgate-secrets-by-{{ $by }}}
spec:
  {{- $match | nindent 2 }}
  reinvocationPolicy: IfNeeded
  paramKind: {apiVersion: outgate.internal/v1alpha1, kind: EgressPolicy}
  variables:
    - name: labels
      expression: object.metadata.?labels.orValue({})
    - name: selected
      expression: >-
        params.spec.podSelector.?matchLabels.orValue({}).all(key, value,
          key in variables.labels && variables.labels[key] == value) &&
        params.spec.podSelector.?matchExpressions.orValue([]).all(e,
          (e.key in variables.labels && (!has(e.values) || size(e.values) == 0 ||
                                         variables.labels[e.key] in e.values)) ==
          (e.operator in ["In", "Exists"]))
    # Each line that names a secret, without its comment.
    - name: lines
      expression: >-
        !variables.selected ? [] :
        params.spec.policy.findAll(r"(?im)^[^#\n]*\bsecret[ \t=][^#\n]*").map(line, [
          line.findAll(r"(?i)^\s*secret\s+\w+|\ssecret=[\w,]+")
            .map(words, words.find(r"[\w,]+$")).join(","),
          line.find(r"(?i)\ssigv4=")])
    - name: names
      expression: variables.lines.map(line, line[0]).join(",").findAll(r"\w+")
    - name: aws
      expression: variables.lines.filter(line, line[1] != "").map(line, line[0]).join(",").find(r"\w+")
    - name: placeholders
      expression: >-
        (variables.names.transformList(i, name, variables.names.indexOf(name) == i, [name, name]) +
         (variables.aws == "" ? [] :
          [["AWS_ACCESS_KEY_ID", variables.aws], ["AWS_SECRET_ACCESS_KEY", variables.aws]]))
        .map(pair, dyn({"name": pair[0],
                        "value": "outgate_secret_" + pair[1].lowerAscii() + "_$(OUTGATE_POD_UID)"}))
  mutations:
    {{- range list "initContainers" "containers" }}
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          object.spec.?{{ . }}.orValue([]).transformList(i, c,
            c.name != "outgate-guard" && size(variables.names) > 0,
            JSONPatch{op: "add", path: "/spec/{{ . }}/" + string(i) + "/env", value:
              [dyn({{ include "outgate.cel" $uid }})] +
              variables.placeholders.filter(ours,
                !c.?env.orValue([]).exists(own, own.name == ours.name)) +
              c.?env.orValue([]).filter(own, own.name != "OUTGATE_POD_UID")})
    {{- end }}
---
apiVersion: {{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata: {name: outgate-secrets-by-{{ $by }}}
spec:
  policyName: outgate-secrets-by-{{ $by }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
---
{{- end }}
