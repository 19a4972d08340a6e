# The sandbox's first program, which outgate carries inside itself. It may need nothing but libc, so
# it is never instrumented.

STUB := $(BUILD)/stub
STUB_OBJECT := $(BUILD)/gateway/runtime/bwrap/stub_image.o
uninstrumented = $(filter-out -fsanitize% -fprofile% -fcoverage% --coverage,$(1))

STUB_SOURCES := $(wildcard gateway/runtime/bwrap/stub/*.c)

$(STUB): $(STUB_SOURCES) $(wildcard gateway/runtime/bwrap/stub/*.h) base/cleanup.h
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(call uninstrumented,$(LINK) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS)) -s -o $@ \
		$(STUB_SOURCES)

$(STUB_OBJECT): $(STUB)
$(STUB_OBJECT): private LANGUAGE += -DSTUB_IMAGE='"$(STUB)"'
