#include "gateway/options/profile/source.h"

#include <ctype.h>
#include <fcntl.h>
#include <sys/stat.h>

#include "base/ascii.h"
#include "base/file.h"
#include "gateway/shared/dirs.h"
#include "policy/terms/words.h"

#define MACHINE_FOLDER "/etc/outgate/profiles"
#define IN_CONFIG "/outgate/profiles"
#define SUFFIX ".profile"
#define NAME_SIZE_MAX 64
#define TEXT_SIZE_MAX 65536

static const struct {
	const char *name;
	const char *text;
} built_in[] = {
#include "profiles.inc"
};

static bool is_name(struct cursor text)
{
	struct cursor name = cursor_span(&text, ascii_is_name_byte);

	return !text.size && name.size && name.size <= NAME_SIZE_MAX && isalnum(name.data[0]);
}

/* NULL if the user has none. The XDG Base Directory Specification has relative paths ignored. */
static char *folder_of(enum profile_place place)
{
	auto_free char *config = dirs_config_folder();

	if (place == PROFILE_MACHINE)
		return mem_strdup(MACHINE_FOLDER);
	return config ? mem_printf("%s" IN_CONFIG, config) : NULL;
}

void profile_source_folders(const struct strings *homes, struct strings *folders)
{
	auto_free char *own = folder_of(PROFILE_USER);

	strings_add(folders, MACHINE_FOLDER);
	if (own)
		strings_add(folders, own);
	for (size_t i = 0; i < homes->count; i++) {
		auto_free char *usual = mem_printf("%s/.config" IN_CONFIG, homes->items[i]);

		if (!own || strcmp(usual, own) != 0)
			strings_add(folders, usual);
	}
}

/* Adds the names of the profiles in a folder. */
static void list_names(const char *folder, struct strings *names)
{
	auto_with(strings_free) struct strings files = { 0 };

	file_list(AT_FDCWD, folder, &files);
	for (size_t i = 0; i < files.count; i++) {
		const char *file = files.items[i], *dot = strrchr(file, '.');
		size_t size = dot && strcmp(dot, SUFFIX) == 0 ? (size_t)(dot - file) : 0;

		if (is_name(cursor_of(file, size)))
			strings_take(names, mem_strndup(file, size));
	}
}

static int explain_missing(const char *name, struct error *err)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_free char *own = folder_of(PROFILE_USER);
	auto_buffer struct buffer list = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++)
		strings_add(&names, built_in[i].name);
	list_names(MACHINE_FOLDER, &names);
	if (own)
		list_names(own, &names);
	strings_sort(&names);
	for (size_t i = 0; i < names.count; i++)
		if (!i || strcmp(names.items[i], names.items[i - 1]) != 0)
			buffer_printf(&list, "%s%s", i ? ", " : "", names.items[i]);
	return error_set(err,
			 "there is no profile \"%.*s\"; name one of %s, or write %s/NAME" SUFFIX,
			 NAME_SIZE_MAX, name, buffer_text(&list), own ? own : MACHINE_FOLDER);
}

static int read_file(struct profile_source *source, struct error *err)
{
	auto_close int fd = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot read %s", source->path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, "%s is not a regular file", source->path);
	if (status.st_mode & S_IWOTH)
		return error_set(err, "anyone may write %s; mend that with chmod o-w",
				 source->path);
	/* As when sudo keeps HOME. */
	if (source->place == PROFILE_USER && status.st_uid && status.st_uid != geteuid())
		return error_set(err, "%s belongs to another user; make a copy of your own",
				 source->path);
	return file_read_fd(fd, source->path, TEXT_SIZE_MAX, &source->text, err);
}

int profile_source_read(const char *name, enum profile_place first, struct profile_source *source,
			struct error *err)
{
	*source = (struct profile_source){ .place = first };
	if (!is_name(cursor_of_text(name)))
		return explain_missing(name, err);
	for (; source->place < PROFILE_BUILT_IN; source->place++) {
		auto_free char *folder = folder_of(source->place);
		auto_free char *path = folder ? mem_printf("%s/%s" SUFFIX, folder, name) : NULL;
		struct stat status;

		/* One that cannot be read must not give way to a wider one of its name. */
		if (path && (lstat(path, &status) == 0 || (errno != ENOENT && errno != ENOTDIR))) {
			source->path = take_pointer(&path);
			return read_file(source, err);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(built_in); i++) {
		if (strcmp(built_in[i].name, name) == 0) {
			buffer_add_text(&source->text, built_in[i].text);
			return 0;
		}
	}
	return explain_missing(name, err);
}

void profile_source_free(struct profile_source *source)
{
	free(source->path);
	buffer_free(&source->text);
}
