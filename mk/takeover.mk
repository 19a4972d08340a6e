# Tests what confines the worker, with a test build whose worker does as the tests say.

CHECK_TARGETS += check-takeover

PUPPET := $(BUILD)/tests/takeover/puppet
PUPPET_WRAPPED := uplink_new channel_receive confine_system_calls seccomp_init dialler_vet

.PHONY: check-takeover

$(PUPPET): $(PUPPET).o $(OBJECTS)
	@$(LINK) $(PUPPET_WRAPPED:%=-Wl,--wrap=%) -o $@ $^ $(LIBRARY_LIBS)

check-takeover: $(PUPPET)
	OUTGATE=$(PUPPET) $(PYTEST) tests/takeover $(PYTEST_FLAGS)
