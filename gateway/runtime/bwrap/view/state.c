#include "gateway/runtime/bwrap/view/state.h"

#include <ctype.h>
#include <fcntl.h>
#include <openssl/sha.h>
#include <sys/stat.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/host_path.h"
#include "base/text.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"
#include "gateway/shared/dirs.h"
#include "policy/terms/words.h"

#define INSIDE "/run/outgate/state"
#define KEY_SIZE 16

/* Not in the log folder, where an agent's transcripts would be read as logs. */
static char *store_folder(struct error *err)
{
	auto_free char *logs = NULL;

	if (dirs_is_root())
		return mem_strdup("/var/lib/outgate/projects");
	logs = dirs_log_folder(err);
	if (logs)
		return mem_printf("%s-projects", logs);
	error_format(err,
		     "neither XDG_STATE_HOME nor HOME is set, so --state has no place; set one");
	return NULL;
}

int state_hide_store(struct view *view, struct error *err)
{
	struct error none;
	auto_free char *store = store_folder(&none);

	return store ? protect_hide(view, store, err) : 0;
}

/* A folder that is made anew at the same path is another project. */
static char *project_folder(const char *project, const char *profile, struct error *err)
{
	auto_free char *store = store_folder(err), *identity = NULL;
	auto_buffer struct buffer key = { 0 };
	uint8_t digest[SHA256_DIGEST_LENGTH];
	struct statx status = { 0 };

	if (!store)
		return NULL;
	if (statx(AT_FDCWD, project, 0, STATX_INO | STATX_BTIME, &status) < 0) {
		error_format_errno(err, "cannot examine %s", project);
		return NULL;
	}
	identity = mem_printf("%llu %lld.%u %s", status.stx_ino, status.stx_btime.tv_sec,
			      status.stx_btime.tv_nsec, project);
	SHA256((const uint8_t *)identity, strlen(identity), digest);
	text_add_hex(&key, cursor_of(digest, KEY_SIZE));
	return mem_printf("%s/%.64s.%s/%s", store, basename(project), buffer_text(&key),
			  profile ? profile : "_");
}

static bool is_variable(const char *name)
{
	struct cursor rest = cursor_of_text(name);

	return cursor_span(&rest, ascii_is_variable_byte).size && !rest.size &&
	       !isdigit((uint8_t)*name);
}

/* Gives the seed's "VARIABLE/FILE", and its line. */
static bool split_seed(const char *seed, struct cursor *target, struct cursor *line)
{
	*line = cursor_of_text(seed);
	return words_next(line, target);
}

static bool names_state_file(const struct state_request *request, struct cursor target)
{
	struct cursor variable;

	if (!cursor_until(&target, '/', &variable) || !target.size || words_hold(target, "/"))
		return false;
	for (size_t i = 0; i < request->variables->count; i++)
		if (cursor_is(variable, request->variables->items[i]))
			return true;
	return false;
}

/* The folder's content is the workload's. O_EXCL follows no link that it may have left. */
static int plant_seed(const struct state_request *request, const char *project, const char *seed,
		      struct error *err)
{
	auto_free char *name = NULL, *path = NULL;
	auto_buffer struct buffer text = { 0 };
	struct cursor target, line;
	auto_close int file = -1;

	if (!split_seed(seed, &target, &line) || !names_state_file(request, target))
		return error_set(err,
				 "seed %s: write \"seed VARIABLE/FILE LINE\", with a VARIABLE that "
				 "\"state\" names",
				 seed);
	name = mem_strndup(target.data, target.size);
	path = path_join(project, name);
	file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file < 0)
		return errno == EEXIST ? 0 : error_errno(err, "cannot make %s", path);
	for (size_t i = 0; i < request->seeds->count; i++) {
		if (split_seed(request->seeds->items[i], &target, &line) &&
		    cursor_is(target, name)) {
			buffer_add_cursor(&text, line);
			buffer_add_text(&text, "\n");
		}
	}
	if (file_write_all(file, buffer_view(&text)) == 0)
		return 0;
	error_format_errno(err, "cannot write %s", path);
	unlink(path);
	return -1;
}

static int add_folder(struct view *view, const char *project, const char *variable,
		      struct error *err)
{
	auto_free char *folder = path_join(project, variable),
		       *inside = path_join(INSIDE, variable);
	struct view_entry *entry;

	if (!is_variable(variable))
		return error_set(err, "--state '%s': expected the name of a variable", variable);
	if (file_make_folders(folder, 0700, err) < 0)
		return error_prefix(err, "--state %s", variable);
	entry = view_add(view, VIEW_STATE, inside);
	entry->owned = true;
	if (!entry->source)
		entry->source = realpath(folder, NULL);
	return entry->source ? 0 : error_errno(err, "cannot find %s", folder);
}

int state_add(struct view *view, const struct state_request *request, struct strings *environment,
	      char **folder, struct error *err)
{
	const char *project;

	if (!request->variables->count && !request->seeds->count)
		return 0;
	project = *folder = project_folder(view->working_folder, request->profile, err);
	if (!project)
		return -1;
	for (size_t i = 0; i < request->variables->count; i++) {
		const char *variable = request->variables->items[i];

		if (add_folder(view, project, variable, err) < 0)
			return -1;
		strings_take(environment, mem_printf("%s=" INSIDE "/%s", variable, variable));
	}
	for (size_t i = 0; i < request->seeds->count; i++)
		if (plant_seed(request, project, request->seeds->items[i], err) < 0)
			return -1;
	return 0;
}
