# Coding agents from their makers' packages, through their profiles. See docs/profiles.md.

AGENTS := $(BUILD)/agents

.PHONY: check-agents

# No package's script runs here. The tests finish the installation, in the lab.
$(AGENTS)/installed: tests/agents/package.json
	@mkdir -p $(@D)
	@cp $< $(@D)
	npm install --prefix $(@D) --ignore-scripts --no-audit --no-fund
	@touch $@

check-agents:
	@$(NEED) build lab $(if $(shell command -v npm),,tools)
	@$(MAKE) --no-print-directory $(JOBS) all $(AGENTS)/installed
	OUTGATE=$(BUILD)/outgate LAB_AGENTS=$(abspath $(AGENTS)) $(PYTEST) tests/agents $(PYTEST_FLAGS)
