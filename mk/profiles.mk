# The files in gateway/options/profile/builtin/ become a table that gateway/options/profile/source.c includes.

$(BUILD)/generated/profiles.inc: $(sort $(wildcard gateway/options/profile/builtin/*.profile)) \
		gateway/options/profile/builtin
	@mkdir -p $(@D)
	@for file in $(filter %.profile,$^); do \
		echo "{ \"$$(basename $$file .profile)\","; \
		sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $$file; \
		echo "},"; \
	done >$@

$(BUILD)/gateway/options/profile/source.o tidy/gateway/options/profile/source lint-types: \
	$(BUILD)/generated/profiles.inc
