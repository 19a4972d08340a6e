# HEAD in other releases of Debian, each in a root that was given only git and make.

# Not under $(BUILD), where every file is searched at each start of make.
FRESH_ROOT ?= /var/tmp/outgate
FRESH_RELEASES ?= bookworm trixie
ENGINE_RELEASES ?= trixie sid

# $(call in_each,RELEASES,SCRIPT)
in_each = $(NEED) fresh && for release in $(1); do \
	scripts/fresh-root --release $$release $(FRESH_ROOT)-$$release sh -ec '$(2)' || exit; done

.PHONY: check-fresh check-engines check-own-engines

check-fresh:
	@$(call in_each,$(FRESH_RELEASES),make demo; make check)

check-engines:
	@$(call in_each,$(ENGINE_RELEASES),make check-own-engines)

# The part of check-runtimes that needs no guest and no kubelet.
check-own-engines:
	@$(NEED) build lab oci runtimes $(basename $(notdir $(wildcard packages/runtimes-*.txt)))
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(PYTEST) tests/system/runtime/oci -m runtimes -k 'not gvisor' -v \
		-p tests.runtimes.verdict $(PYTEST_FLAGS)
