# outgate beside its peers. docs/performance.md describes the variables.

BENCH_LOAD := $(BUILD)/tests/bench/load/load
# From the command line only: the environment may have such names for other reasons.
bench_option = $(if $(filter command line,$(origin $(1))),--$(2)='$($(1))')

BASE_OPTION = $(call bench_option,BASE,base)

CHECK_TARGETS += check-bench

.PHONY: bench bench-base check-bench

$(BENCH_LOAD): $(patsubst %.c,$(BUILD)/%.o,$(wildcard tests/bench/load/*.c)) $(BUILD)/base/memory.o
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

bench:
	@$(NEED) build lab bench
	@$(MAKE) --silent --no-print-directory $(JOBS) all $(BENCH_LOAD)
	@$(if $(BASE_OPTION),$(MAKE) --silent --no-print-directory bench-base)
	@OUTGATE=$(BUILD)/outgate $(LAB) env PYTHONPATH=tests $(PYTHON) -m bench.compare \
		--load=$(BENCH_LOAD) --out=$(BUILD)/bench --page=docs/performance.md \
		$(call bench_option,ROWS,rows) $(call bench_option,ONLY,only) \
		$(call bench_option,ROUNDS,rounds) $(call bench_option,TURN,seconds) \
		$(call bench_option,LOGS,logs) $(call bench_option,ATTACH,attach) \
		$(if $(BASE_OPTION),--base=$(BUILD)/base-tree/build/outgate) $(if $(UNPINNED),--unpinned)

bench-base:
	@rm -rf $(BUILD)/base-tree && mkdir $(BUILD)/base-tree
	@git archive $(BASE) | tar -x -C $(BUILD)/base-tree
	@$(MAKE) $(JOBS) -C $(BUILD)/base-tree BUILD=build

check-bench: $(BENCH_LOAD)
	LAB_LOAD=$(BENCH_LOAD) $(PYTEST) tests/bench/test_compare.py
