# The Helm chart's image, and a cluster in the lab to try both. See docs/kubernetes.md.

IMAGE ?= localhost/outgate:$(VERSION)
# Not under $(BUILD): one copy serves every build.
CLUSTER := build/cluster

CHECK_PACKAGES += image

.PHONY: image check-cluster

image:
	@$(NEED) build image
	@$(MAKE) --no-print-directory $(JOBS) all
	packaging/image/build $(BUILD)/outgate '$(IMAGE)' $(SOURCE_DATE_EPOCH) $(BUILD)/outgate-image.tar

$(CLUSTER)/bin/helm:
	$(MICROMAMBA) create --quiet --yes --prefix $(abspath $(CLUSTER)) --override-channels \
		--channel conda-forge etcd coredns kubernetes-helm \
		$(patsubst %,kubernetes-%=$(KUBERNETES_VERSION),server node client)

check-cluster: $(CLUSTER)/bin/helm
	@$(NEED) build lab image oci runtimes-cni cni
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(PYTEST) -v tests/cluster $(PYTEST_FLAGS)
