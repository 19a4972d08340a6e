{{- range $kind := list
  (dict "name" "EgressPolicy" "plural" "egresspolicies" "scope" "Namespaced" "selects" "pod")
  (dict "name" "EgressCeiling" "plural" "egressceilings" "scope" "Cluster" "selects" "namespace") }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ .plural }}.outgate.internal
spec:
  group: outgate.internal
  scope: {{ .scope }}
  names: {kind: {{ .name }}, plural: {{ .plural }}, categories: [outgate]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Valid, type: string, jsonPath: '.status.conditions[0].status'}
        - {name: Fault, type: string, jsonPath: '.status.conditions[0].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              # A misspelt selector is dropped, and must not come to select everything.
              required: [{{ .selects }}Selector, policy]
              properties:
                policy:
                  description: Statements, as in a policy file, without `include`.
                  type: string
                  maxLength: 131072
                {{ .selects }}Selector:
                  description: The {{ .selects }}s that it applies to; {} for all.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string, maxLength: 317}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, maxItems: 256, items: {type: string, maxLength: 63}}
                        x-kubernetes-validations:
                          - rule: >-
                              (self.operator in ["In", "NotIn"]) ==
                              (has(self.values) && size(self.values) > 0)
                            message: In and NotIn need values, and the other operators take none
            status:
              type: object
              properties:
                conditions:
                  type: array
                  items:
                    type: object
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer}
                      lastTransitionTime: {type: string, format: date-time}
---
{{- end }}
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: outgate
handler: outgate
overhead:
  podFixed: {{ toJson .Values.overhead }}
scheduling:
  nodeSelector: {{ toJson .Values.nodeSelector }}
