# Links the worker without the monitor, the dialler or any tool, so that a call to one fails here.

WORKER_SOURCES := $(wildcard gateway/proxy/*.c) netns/packet.c \
	$(patsubst %,gateway/task/%.c,gateway milestones confine_calls) \
	$(patsubst %,gateway/log/%.c,allowance fold output writer)
COMMON_SOURCES := $(wildcard base/*.c policy/*.c dns/*.c gateway/shared/*.c) \
	netns/counters.c netns/discards.c netns/netlink.c \
	$(patsubst %,gateway/task/%.c,channel confine loop places statements) \
	$(patsubst %,gateway/log/%.c,record signature tail)

$(BUILD)/worker-alone: $(patsubst %.c,$(BUILD)/%.o,$(WORKER_SOURCES) $(COMMON_SOURCES))
	@echo "  LD  $@"
	@$(LINK) -Wl,--defsym=main=worker_main -o $@ $^ $(LIBRARY_LIBS)

unit-tests check-unit: $(BUILD)/worker-alone
