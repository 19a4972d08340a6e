# outgate beside its peers. docs/performance.md describes the variables.

BENCH_LOAD := $(BUILD)/tests/bench/load/load
# From the command line only: the environment may have such names for other reasons.
bench_option = $(if $(filter command line,$(origin $(1))),--$(2)='$($(1))')

.PHONY: bench

$(BENCH_LOAD): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/load/*.c)) $(BUILD)/base/memory.o
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

bench:
	@$(NEED) build lab bench
	@$(MAKE) --no-print-directory $(JOBS) all $(BENCH_LOAD)
	@OUTGATE=$(BUILD)/outgate $(LAB) env PYTHONPATH=tests $(PYTHON) -m bench.compare \
		--load=$(BENCH_LOAD) --out=$(BUILD)/bench --page=docs/performance.md \
		$(call bench_option,ROWS,rows) $(call bench_option,ONLY,only) \
		$(call bench_option,ROUNDS,rounds) $(call bench_option,TURN,seconds) \
		$(call bench_option,LOGS,logs) $(call bench_option,ATTACH,attach) \
		$(if $(UNPINNED),--unpinned)
