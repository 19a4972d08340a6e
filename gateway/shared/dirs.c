#include "gateway/shared/dirs.h"

#include "base/ascii.h"
#include "base/file.h"
#include "base/memory.h"

bool dirs_is_root(void)
{
	auto_buffer struct buffer map = { 0 };
	struct cursor lines, line;
	struct error ignored;

	if (geteuid() != 0)
		return false;
	if (file_read("/proc/self/uid_map", 65536, &map, &ignored) < 0)
		return true;
	for (lines = buffer_view(&map); cursor_split(&lines, '\n', &line);) {
		cursor_span(&line, ascii_is_blank);
		if (cursor_accept(&line, "0 ")) {
			cursor_span(&line, ascii_is_blank);
			return cursor_accept(&line, "0 ");
		}
	}
	return false;
}

/* The XDG Base Directory Specification has relative paths ignored. */
static const char *absolute_variable(const char *name)
{
	const char *value = getenv(name);

	return value && value[0] == '/' ? value : NULL;
}

char *dirs_config_folder(void)
{
	const char *config = absolute_variable("XDG_CONFIG_HOME");
	const char *home = absolute_variable("HOME");

	if (config)
		return mem_strdup(config);
	return home ? mem_printf("%s/.config", home) : NULL;
}

char *dirs_log_folder(struct error *err)
{
	const char *state = absolute_variable("XDG_STATE_HOME");
	const char *home = absolute_variable("HOME");

	if (dirs_is_root())
		return mem_strdup("/var/log/outgate");
	if (state)
		return mem_printf("%s/outgate", state);
	if (home)
		return mem_printf("%s/.local/state/outgate", home);
	error_set(err, "neither XDG_STATE_HOME nor HOME is set, so there is no default log folder; "
		       "set one, or name the log");
	return NULL;
}

char *dirs_task_folder(struct error *err)
{
	const char *runtime = absolute_variable("XDG_RUNTIME_DIR");

	if (dirs_is_root())
		return mem_strdup("/run/outgate");
	if (runtime)
		return mem_printf("%s/outgate", runtime);
	error_set(err, "XDG_RUNTIME_DIR is not set, so running tasks have no place; "
		       "set it to a folder that only you can write");
	return NULL;
}
