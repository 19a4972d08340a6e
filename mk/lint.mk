# The linters. FILES narrows lint-c, analyze and format to some C files.

tracked = $(wildcard $(shell git ls-files --cached --others --exclude-standard $(1)))
FILES ?= $(call tracked,'*.c' '*.h')
scripts_in = $(shell awk 'FNR == 1 && /^$(HASH)!.*$(1)/ { print FILENAME } { nextfile }' \
	/dev/null $(call tracked))
HASH := \#

TIDIED = $(patsubst %.c,tidy/%,$(filter %.c,$(FILES)))

.PHONY: lint lint-c lint-format lint-layers lint-scripts lint-types analyze format

lint:
	@$(NEED) build lint
	@$(MAKE) --no-print-directory $(JOBS) lint-layers lint-c lint-scripts lint-types

lint-c: lint-format $(if $(filter lint-c,$(MAKECMDGOALS)),$(TIDIED))

lint-format:
	@clang-format --dry-run --Werror $(FILES)

# The static analyzer follows every path, which takes several times as long as all other checks.
TIDY_CHECKS := --checks=-clang-analyzer-*

analyze:
	@$(NEED) build lint
	@$(MAKE) --no-print-directory $(JOBS) lint-c TIDY_CHECKS=

tidy/%: %.c
	@echo "  TIDY  $<"
	@clang-tidy --quiet $(TIDY_CHECKS) $< -- $(LANGUAGE) $(WARNINGS) 2>/dev/null

lint-layers:
	@scripts/check-layers

lint-scripts:
	$(PYTHON) -m flake8 $(sort $(call tracked,'*.py') $(call scripts_in,python))
	shellcheck -x $(sort $(call tracked,'*.sh') $(call scripts_in,sh))

# C's type check: gcc's strict warnings, as errors. clang's are part of lint-c.
lint-types:
	$(CC) $(LANGUAGE) $(WARNINGS) -Werror -fsyntax-only $(SOURCES)

format:
	@clang-format -i $(FILES)
