{{- range $by := list "class" "namespace" }}
# Refuses the ways around the fence. Once a pod has the class, that decides, so a pod that was there
# before its namespace's label can still be changed and deleted.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: outgate-by-{{ $by }}}
spec:
  {{- $match := dict "by" $by "namespace" $.Release.Namespace "updates" (eq $by "class") }}
  {{- include "outgate.match" $match | nindent 2 }}
  {{- if eq $by "class" }}
  variables:
    - name: containers
      expression: >-
        object.spec.containers.map(c, dyn(c)) +
        object.spec.?initContainers.orValue([]).map(c, dyn(c)) +
        object.spec.?ephemeralContainers.orValue([]).map(c, dyn(c))
    - name: guard
      expression: object.spec.?initContainers.orValue([]).filter(c, c.name == "outgate-guard")
  {{- end }}
  validations:
    - expression: object.spec.?runtimeClassName.orValue("") == "outgate"
      message: a fenced pod must be made with the RuntimeClass outgate
  {{- if eq $by "class" }}
    - expression: >-
        !object.spec.?hostNetwork.orValue(false) && !object.spec.?hostPID.orValue(false) &&
        !object.spec.?hostIPC.orValue(false)
      message: a fenced pod may not have hostNetwork, hostPID or hostIPC
    - expression: >-
        variables.containers.all(c, !c.?securityContext.?privileged.orValue(false) &&
          c.?securityContext.?procMount.orValue("Default") == "Default")
      message: a fenced pod may not be privileged, or unmask /proc
    - expression: >-
        variables.containers.all(c, c.?securityContext.?capabilities.?add.orValue([]).all(name,
          name in ["AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "IPC_LOCK", "KILL",
                   "MKNOD", "NET_ADMIN", "NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID",
                   "SETPCAP", "SETUID", "SYS_CHROOT", "SYS_PTRACE"]))
      message: >-
        a fenced pod may add only the capabilities of Pod Security's baseline, and IPC_LOCK,
        NET_ADMIN, NET_RAW and SYS_PTRACE
    # The node would connect for the others, to a server of the author's choice.
    - expression: >-
        object.spec.?volumes.orValue([]).all(v, has(v.configMap) || has(v.csi) ||
          has(v.downwardAPI) || has(v.emptyDir) || has(v.ephemeral) || has(dyn(v).image) ||
          has(v.persistentVolumeClaim) || has(v.projected) || has(v.secret))
      message: a fenced pod may not have a hostPath, or a volume that names a server, such as nfs
    - expression: >-
        variables.containers.all(c,
          [c.?livenessProbe, c.?readinessProbe, c.?startupProbe, c.?lifecycle.?postStart,
           c.?lifecycle.?preStop].all(action,
            action.?httpGet.?host.orValue("") == "" && action.?tcpSocket.?host.orValue("") == ""))
      message: a fenced pod's probes and hooks may not name a host, which kubelet would connect to
    - expression: >-
        object.metadata.?annotations.orValue({}).all(key, !(key in [
          "k8s.v1.cni.cncf.io/networks", "v1.multus-cni.io/default-network",
          "networking.gke.io/interfaces"])) &&
        size(dyn(object.spec).?resourceClaims.orValue([])) == 0
      message: a fenced pod may not have another network, or a resourceClaim, which could be one
    - expression: object.metadata.?labels["outgate.internal/fenced"].orValue("") == "true"
      message: a fenced pod must keep the label outgate.internal/fenced=true
    - expression: >-
        object.spec.?volumes.orValue([]).exists(v, v.name == "outgate" && has(v.emptyDir) &&
          v.emptyDir.?medium.orValue("") == "") &&
        variables.containers.all(c, c.?volumeMounts.orValue([]).all(m,
          m.name != "outgate" || m.?readOnly.orValue(false)))
      message: a fenced pod needs an emptyDir named outgate, and may mount it only read-only
    # An old pod keeps the image of the release that admitted it.
    - expression: >-
        variables.guard.exists(c, object.spec.initContainers[0].name == c.name &&
          c.image == (oldObject == null ? {{ include "outgate.image" $ | toJson }} :
                      oldObject.spec.initContainers[0].image) &&
          c.?command.orValue([]) == ["/bin/outgate-guard"] && !has(c.restartPolicy) &&
          !has(c.env) && !has(c.envFrom) && !has(c.volumeDevices) &&
          c.?terminationMessagePath.orValue("") in ["", "/dev/termination-log"] &&
          c.?volumeMounts.orValue([]).all(m, m.name == "outgate" ?
            m.mountPath == "/run/outgate" : m.mountPath.matches("^/var/run/secrets(/[a-z][a-z0-9.-]*)+$")))
      message: a fenced pod's first init container must be outgate-guard, as the chart makes it
    # kubelet starts these before any init container.
    - expression: >-
        oldObject == null || size(object.spec.?ephemeralContainers.orValue([])) ==
          size(oldObject.spec.?ephemeralContainers.orValue([])) ||
        oldObject.?status.?initContainerStatuses.orValue([]).exists(s,
          s.name == "outgate-guard" && s.?state.?terminated.?exitCode.orValue(1) == 0)
      message: a fenced pod may have no ephemeral container until outgate-guard has passed
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: outgate-by-{{ $by }}}
spec:
  policyName: outgate-by-{{ $by }}
  validationActions: [Deny]
---
{{- end }}
