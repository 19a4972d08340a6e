# Man pages and completion, from the table of commands and from docs/.

VERSION := $(shell sed -n 's/.*OUTGATE_VERSION "\(.*\)"/\1/p' gateway/version.h)
SOURCE_DATE_EPOCH ?= $(shell git log -1 --format=%ct 2>/dev/null || stat -c %Y gateway/version.h)

SHARE := $(BUILD)/share
DESCRIBE := $(BUILD)/packaging/describe
MAN_PAGES := $(addprefix $(SHARE)/,outgate.1 outgate-policy.5 outgate-log.5)
COMPLETIONS := $(SHARE)/outgate.bash $(SHARE)/outgate.zsh

# $(call with_table,FORM) prints $<, with that form of the table in place of its marker.
with_table = $(DESCRIBE) $(1) >$@.table && sed -e '/^.@TABLE@$$/{r $@.table' -e 'd;}' $<
# $(call roff,SUMMARY)
roff = awk -f man/roff.awk -v name=$(basename $(@F)) -v section=$(subst .,,$(suffix $@)) \
	-v summary='$(1)' -v version=$(VERSION) -v date=$$(date -u +%F -d @$(SOURCE_DATE_EPOCH)) \
	$< man/see-also.md >$@

.PHONY: manual

manual: $(MAN_PAGES) $(COMPLETIONS)

$(MAN_PAGES) $(COMPLETIONS) $(SHARE)/outgate.md: | $(SHARE)
$(MAN_PAGES): man/roff.awk man/see-also.md gateway/version.h

$(SHARE):
	@mkdir -p $@

$(DESCRIBE): $(DESCRIBE).o $(filter-out %/cli/main.o,$(OBJECTS))
	@$(LINK) -o $@ $^ $(LIBRARY_LIBS)

$(COMPLETIONS): $(SHARE)/outgate.%: packaging/completion/outgate.% $(DESCRIBE)
	@$(call with_table,$*) >$@

$(SHARE)/outgate.md: man/outgate.md $(DESCRIBE)
	@$(call with_table,manual) >$@

$(SHARE)/outgate.1: $(SHARE)/outgate.md
	@$(call roff,an egress gateway for sandboxes)

$(SHARE)/outgate-policy.5: docs/policy.md
	@$(call roff,what may leave a sandbox)

$(SHARE)/outgate-log.5: docs/log.md
	@$(call roff,the record of what a sandbox tried)
