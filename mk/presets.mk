# The files in policy/presets/ become a table that policy/presets.c includes.

LANGUAGE += -iquote $(BUILD)/generated

$(BUILD)/generated/presets.inc: $(sort $(wildcard policy/presets/*.policy)) policy/presets \
		policy/presets/embed.awk
	@mkdir -p $(@D)
	@awk -f policy/presets/embed.awk $(filter %.policy,$^) >$@

$(BUILD)/policy/presets.o tidy/policy/presets lint-types: $(BUILD)/generated/presets.inc

# Other builds of Node bring their own npm, and conflict with Debian's.
CHECK_PACKAGES += $(if $(shell command -v npm),,tools)
