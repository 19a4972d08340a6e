# Fuzzing, and the comparison with nginx. See docs/fuzzing.md.

CHECK_PACKAGES += fuzz
CHECK_TARGETS += check-fuzz

FUZZ ?= $(patsubst tests/fuzz/fuzz_%.c,%,$(wildcard tests/fuzz/fuzz_*.c))
FUZZ_SECONDS ?= 600
FUZZ_CC ?= clang
FUZZ_BUILD := $(BUILD)/fuzz
FUZZERS = $(FUZZ:%=$(FUZZ_BUILD)/tests/fuzz/fuzz_%)
HTTP_STORY := $(BUILD)/tests/fuzz/http_story

.PHONY: fuzz fuzzers check-fuzz

$(BUILD)/tests/fuzz/fuzz_%: $(BUILD)/tests/fuzz/fuzz_%.o $(ARCHIVE)
	@$(LINK) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS)

$(HTTP_STORY): $(HTTP_STORY).o $(ARCHIVE)
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

fuzzers:
	@$(MAKE) --no-print-directory $(JOBS) BUILD=$(FUZZ_BUILD) CC='$(FUZZ_CC)' CPPFLAGS= \
		HARDENING='-fPIE -fno-strict-aliasing' \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link $(SANITIZE)' $(FUZZERS)

check-fuzz: fuzzers $(HTTP_STORY)
	$(LAB) tests/fuzz/run $(FUZZ_BUILD)/short $(FUZZERS)
	OUTGATE_HTTP_STORY=$(HTTP_STORY) $(PYTEST) tests/fuzz

fuzz:
	@$(NEED) build lab fuzz
	@$(MAKE) --no-print-directory fuzzers
	$(LAB) tests/fuzz/run --seconds $(FUZZ_SECONDS) $(FUZZ_BUILD)/long $(FUZZERS)
