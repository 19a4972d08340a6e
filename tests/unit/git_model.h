/* What must hold of git's settings for any text. Shared by the unit tests and the fuzz target. */
#pragma once

#include "base/memory.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"
#include "gateway/runtime/bwrap/git/config/merge.h"

static inline bool model_parses(struct git_config *config, struct cursor text)
{
	struct error ignored;

	return git_config_parse(config, text, &ignored) == 0;
}

static inline bool model_has(const struct git_config *config, const struct git_setting *wanted)
{
	git_config_each(setting, config)
		if (strcmp(setting->key, wanted->key) == 0 &&
		    git_same_value(setting->value, wanted->value))
			return true;
	return false;
}

static inline bool model_reads_back(const struct git_config *config)
{
	auto_git_config struct git_config again = { 0 };
	auto_buffer struct buffer text = { 0 };

	git_config_each(setting, config)
		git_config_write(&text, setting, setting->value);
	if (!model_parses(&again, buffer_view(&text)) || again.count != config->count)
		return false;
	for (size_t i = 0; i < again.count; i++)
		if (strcmp(again.settings[i].key, config->settings[i].key) != 0 ||
		    !git_same_value(again.settings[i].value, config->settings[i].value))
			return false;
	return true;
}

/* The host gains only inert settings, loses only listed ones, and is left alone by an idle task. */
static inline bool model_merges_safely(const struct git_config *host, const struct git_config *copy)
{
	auto_git_config struct git_config base = { 0 }, merged = { 0 }, whole = { 0 };
	auto_buffer struct buffer shown = { 0 }, text = { 0 }, idle = { 0 }, all = { 0 };

	git_show_config(&shown, host);
	if (!model_parses(&base, buffer_view(&shown)))
		return false;
	git_merge_inert(&(struct git_merge){ &base, &base, host, NULL }, &idle);
	git_merge_inert(&(struct git_merge){ &base, copy, host, NULL }, &text);
	git_merge_all(&(struct git_merge){ &base, copy, host, NULL }, &all);
	if (!cursor_is(buffer_view(&host->text), buffer_text(&idle)) ||
	    !model_parses(&merged, buffer_view(&text)) || !model_parses(&whole, buffer_view(&all)))
		return false;
	git_config_each(setting, &merged) {
		auto_free char *plain = git_without_credentials(setting->value);
		struct git_setting stripped = *setting;

		stripped.value = plain;
		if (!model_has(host, setting) && !git_is_inert(setting, NULL) &&
		    !git_is_inert(&stripped, NULL))
			return false;
	}
	git_config_each(setting, host)
		if (!git_key_is_listed(setting) && !model_has(&merged, setting))
			return false;
	return true;
}
