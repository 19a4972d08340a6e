# Tests. Everything that opens a socket runs in the sealed lab.

PYTHON ?= /usr/bin/python3
JOBS := -j$(shell nproc)
LAB := tests/lab/enter
PYTEST = $(LAB) $(PYTHON) -m pytest
# Installs what the named lists in packages/ ask for and the machine lacks.
NEED := scripts/need-packages
# Other files add to these: lists that `make check` needs, and targets that it runs.
CHECK_PACKAGES += build lab check
CHECK_TARGETS +=

SANITIZE := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED := BUILD=$(BUILD)/sanitized CPPFLAGS= CFLAGS='-O1 -g $(SANITIZE)'

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(sort $(shell find tests/unit -name 'test_*.c')))

.PHONY: check check-plain check-sanitized check-unit check-system check-stress unit-tests
.PHONY: sanitized lab demo

$(UNIT_TESTS): %: %.o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS) -lcmocka

unit-tests: $(UNIT_TESTS)

sanitized:
	@$(MAKE) --no-print-directory $(SANITIZED) all

check-unit: all $(UNIT_TESTS)
	OUTGATE=$(BUILD)/outgate $(LAB) sh -ec 'for test; do $$test; done' - $(UNIT_TESTS)

check-system: all
	OUTGATE=$(BUILD)/outgate $(PYTEST) tests/system $(PYTEST_FLAGS)

check:
	@$(NEED) $(CHECK_PACKAGES)
	@$(MAKE) --no-print-directory $(JOBS) all unit-tests
	@$(MAKE) --no-print-directory $(JOBS) $(SANITIZED) all unit-tests
	@$(MAKE) --no-print-directory $(CHECK_TARGETS)
	@echo "Testing the plain and the sanitized build, in two labs. Each reports when it is done."
	@$(MAKE) --no-print-directory -j2 --output-sync check-plain check-sanitized

check-plain: check-unit check-system

check-sanitized:
	@$(MAKE) --no-print-directory $(SANITIZED) check-plain

check-stress:
	@$(NEED) $(CHECK_PACKAGES) guest $(if $(shell command -v npm),,tools)
	@$(MAKE) --no-print-directory $(JOBS) check-system PYTEST_FLAGS='-m stress -s'

.PHONY: check-day
check-day:
	@$(NEED) $(CHECK_PACKAGES) $(if $(shell command -v npm),,tools)
	@$(MAKE) --no-print-directory $(JOBS) check-system PYTEST_FLAGS='-m stress -k whole_day'

lab demo:
	@$(NEED) build lab
	@$(MAKE) --no-print-directory $(JOBS) all
	@OUTGATE=$(BUILD)/outgate $(LAB) $(if $(filter demo,$@),examples/demo.sh)
