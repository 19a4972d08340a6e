# Links the worker without the monitor, the dialler or any tool, so that a call to one fails here.

WORKER_SOURCES := $(filter gateway/worker/%,$(SOURCES)) netns/nft/counters.c
COMMON_SOURCES := $(wildcard policy/*.c) \
	$(filter base/% policy/cure/% dns/% gateway/http/% gateway/shared/%,$(SOURCES))

$(BUILD)/worker-alone: $(patsubst %.c,$(BUILD)/%.o,$(WORKER_SOURCES) $(COMMON_SOURCES))
	@echo "  LD  $@"
	@$(LINK) -Wl,--defsym=main=worker_main -o $@ $^ $(LIBRARY_LIBS)

unit-tests check-unit: $(BUILD)/worker-alone
