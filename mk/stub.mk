# The sandbox's first program, which outgate carries inside itself. It may need nothing but libc, so
# it is never instrumented.

STUB := $(BUILD)/stub
STUB_OBJECT := $(BUILD)/gateway/runtime/sandbox/stub_image.o
uninstrumented = $(filter-out -fsanitize% -fprofile% -fcoverage% --coverage,$(1))

$(STUB): gateway/runtime/sandbox/stub/main.c gateway/runtime/sandbox/stub.h
	@mkdir -p $(@D)
	@echo "  CC  $@"
	@$(call uninstrumented,$(LINK) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS)) -s -o $@ $<

$(STUB_OBJECT): $(STUB)
$(STUB_OBJECT): private LANGUAGE += -DSTUB_IMAGE='"$(STUB)"'
