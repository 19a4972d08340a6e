# outgate beside its peers. docs/performance.md describes the variables.

BENCH_LOAD := $(BUILD)/tests/bench/load/load
# From the command line only: the environment may have such names for other reasons.
bench_option = $(if $(filter command line,$(origin $(1))),--$(2)='$($(1))')

CHECK_TARGETS += check-bench

.PHONY: bench check-bench

$(BENCH_LOAD): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/load/*.c)) $(BUILD)/base/memory.o
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

bench:
	@$(NEED) build lab bench
	@$(MAKE) --silent --no-print-directory $(JOBS) all $(BENCH_LOAD)
	@OUTGATE=$(BUILD)/outgate $(LAB) env PYTHONPATH=tests $(PYTHON) -m bench.compare \
		--load=$(BENCH_LOAD) --out=$(BUILD)/bench --page=docs/performance.md \
		$(call bench_option,ROWS,rows) $(call bench_option,ONLY,only) \
		$(call bench_option,ROUNDS,rounds) $(call bench_option,TURN,seconds) \
		$(call bench_option,LOGS,logs) $(call bench_option,ATTACH,attach) \
		$(if $(UNPINNED),--unpinned)

check-bench: $(BENCH_LOAD)
	LAB_LOAD=$(BENCH_LOAD) $(PYTEST) tests/bench/test_compare.py
