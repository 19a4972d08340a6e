#include "gateway/runtime/bwrap/environment.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/cursor.h"
#include "policy/terms/name.h"

#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

static const char *const inherited[] = { "PATH=", "TERM=", "LANG=", "LANGUAGE=", "LC_" };

void environment_add_basics(struct strings *variables, const char *home)
{
	strings_add(variables, "PATH=" DEFAULT_PATH);
	strings_take(variables, mem_printf("HOME=%s", home));
	for (char **variable = environ; *variable; variable++)
		for (size_t i = 0; i < ARRAY_SIZE(inherited); i++)
			if (strncmp(*variable, inherited[i], strlen(inherited[i])) == 0 &&
			    strchr(*variable, '='))
				strings_add(variables, *variable);
}

void environment_host_names(struct strings *names)
{
	char text[HOST_NAME_MAX + 1] = "";
	struct name name;

	gethostname(text, sizeof(text) - 1);
	if (!name_parse(cursor_of_text(text), &name))
		return;
	strings_add(names, name.text);
	if (strchr(name.text, '.'))
		strings_take(names, mem_strndup(name.text, strcspn(name.text, ".")));
}

void environment_keep_host_inside(struct strings *variables)
{
	auto_with(strings_free) struct strings names = { 0 };

	environment_host_names(&names);
	for (char **variable = variables->items; *variable; variable++) {
		if (strncasecmp(*variable, "no_proxy=", strlen("no_proxy=")) != 0)
			continue;
		for (size_t i = 0; i < names.count; i++) {
			auto_free char *shorter = *variable;

			*variable = mem_printf("%s,%s", shorter, names.items[i]);
		}
	}
}

static int add_one(struct strings *variables, const char *given, const struct strings *secrets,
		   struct error *err)
{
	const char *rest = strchrnul(given, '=');
	auto_free char *name = mem_strndup(given, (size_t)(rest - given));
	const char *value = *rest ? rest + 1 : getenv(name);

	if (!name[0])
		return error_set(err, "--env needs a name: write NAME or NAME=VALUE");
	if (strings_have(secrets, name))
		return error_set(err,
				 "--env %s would replace the placeholder that --secret puts "
				 "there; leave the --env out",
				 name);
	if (value)
		strings_take(variables, mem_printf("%s=%s", name, value));
	return 0;
}

int environment_add_given(struct strings *variables, const struct strings *given,
			  const struct strings *secrets, struct error *err)
{
	for (size_t i = 0; i < given->count; i++)
		if (add_one(variables, given->items[i], secrets, err) < 0)
			return -1;
	return 0;
}
