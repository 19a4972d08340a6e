# The log tools.

# The assembler reads the report's template, style and script, unseen by the compiler's -MMD.
$(BUILD)/gateway/tools/log/report/page.o: $(addprefix gateway/tools/log/report/page.,html css js)

CHECK_PACKAGES += report

.PHONY: bench-log

bench-log:
	@$(NEED) build lab report
	@$(MAKE) --no-print-directory $(JOBS) all
	OUTGATE=$(BUILD)/outgate $(LAB) $(PYTHON) tests/bench/log.py
