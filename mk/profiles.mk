# The files in gateway/profile/builtin/ become a table that gateway/profile/source.c includes.

$(BUILD)/generated/profiles.inc: $(sort $(wildcard gateway/profile/builtin/*.profile)) \
		gateway/profile/builtin
	@mkdir -p $(@D)
	@for file in $(filter %.profile,$^); do \
		echo "{ \"$$(basename $$file .profile)\","; \
		sed 's/["\\]/\\&/g; s/.*/"&\\n"/' $$file; \
		echo "},"; \
	done >$@

$(BUILD)/gateway/profile/source.o tidy/gateway/profile/source lint-types: \
	$(BUILD)/generated/profiles.inc
