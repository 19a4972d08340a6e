# Looks for leaks in the gateway process, which LeakSanitizer cannot do while that is confined.

LEAK_TESTS ?= $(patsubst %,tests/system/worker/test_%.py,budgets exchange hello http \
	inspection limits relay secrets upstream_proxy verdicts) tests/system/dns/test_dns.py \
	tests/system/monitor/test_reload.py tests/system/dns/test_resolver.py
UNCONFINED := tests/leaks/unconfined
WRAPPED := confine_drop_network_and_privilege confine_system_calls lifecycle_record_end

.PHONY: check-leaks

$(BUILD)/$(UNCONFINED): $(BUILD)/$(UNCONFINED).o $(OBJECTS)
	@$(LINK) $(WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARY_LIBS)

check-leaks:
	@$(NEED) $(CHECK_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) $(SANITIZED) $(BUILD)/sanitized/$(UNCONFINED)
	OUTGATE=$(BUILD)/sanitized/$(UNCONFINED) $(PYTEST) $(LEAK_TESTS) $(PYTEST_FLAGS)
