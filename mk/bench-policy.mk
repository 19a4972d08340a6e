# How a policy's load time and the cost of a decision grow with its size.

.PHONY: bench-policy

$(BUILD)/tests/bench/policy: $(BUILD)/tests/bench/policy.o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

bench-policy: $(BUILD)/tests/bench/policy
	@$<
