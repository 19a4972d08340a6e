# The pairings that are too slow for `make check`. See docs/runtimes.md.

CHECK_PACKAGES += oci

.PHONY: check-runtimes

# A runtime that cannot run is skipped by name, and tests/runtimes/verdict.py fails the run.
check-runtimes:
	@$(NEED) $(CHECK_PACKAGES) $(basename $(notdir $(wildcard packages/runtimes*.txt)))
	@$(MAKE) --no-print-directory $(JOBS) check-system \
		PYTEST_FLAGS='-m runtimes -v -p tests.runtimes.verdict $(PYTEST_FLAGS)'
