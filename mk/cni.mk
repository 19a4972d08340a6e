# What the tests of the CNI plugin need. See docs/kubernetes.md.

CHECK_PACKAGES += cni

MICROMAMBA ?= micromamba
KUBERNETES_VERSION ?= 1.34
# Not under $(BUILD): one copy serves every build.
KUBELET := build/kubernetes/bin/kubelet

.PHONY: kubelet

check-runtimes: kubelet

# Debian has no kubelet. Where this fails, the other runtimes are still tested, and the tests that
# need kubelet are reported as not run.
kubelet:
	-@test -x $(KUBELET) || $(MICROMAMBA) create --quiet --yes --prefix $(abspath build/kubernetes) \
		--override-channels --channel conda-forge kubernetes-node=$(KUBERNETES_VERSION)
