#include "policy/load/presets.h"

#include <string.h>

#include "base/cleanup.h"

static const struct {
	const char *name;
	const char *text;
} presets[] = {
#include "presets.inc"
};

const char *presets_text(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(presets); i++)
		if (strcmp(presets[i].name, name) == 0)
			return presets[i].text;
	return NULL;
}

const char *presets_name(size_t index)
{
	return index < ARRAY_SIZE(presets) ? presets[index].name : NULL;
}
