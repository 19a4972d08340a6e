#include "gateway/runtime/bwrap/settings_cover.h"

#include <dirent.h>
#include <fcntl.h>
#include <glob.h>
#include <sys/stat.h>

#include "base/ascii.h"
#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/view/scrub.h"
#include "gateway/runtime/bwrap/view/snapshot.h"

/* A larger file is shown empty. */
#define FILE_MAX (4 << 20)
#define DEPTH_MAX 4

struct kind {
	const char *word;
	enum scrub_syntax syntax;
};

/*
 * A file or a folder holds settings if one of these is a word of its name. So copies are found too:
 * pip.conf.bak, .npmrc~, sources.list.save.
 */
static const struct kind programs[] = {
	{ "apk", SCRUB_LINES },		{ "apt", SCRUB_LINES },	     { "bashrc", SCRUB_SHELL },
	{ "bazelrc", SCRUB_SHELL },	{ "bundle", SCRUB_NESTED },  { "cargo", SCRUB_NESTED },
	{ "conda", SCRUB_NESTED },	{ "condarc", SCRUB_NESTED }, { "csh", SCRUB_SHELL },
	{ "curlrc", SCRUB_LINES },	{ "dnf", SCRUB_LINES },	     { "docker", SCRUB_SHELL },
	{ "environment", SCRUB_LINES }, { "fish", SCRUB_SHELL },     { "gemrc", SCRUB_NESTED },
	{ "gradle", SCRUB_NESTED },	{ "mambarc", SCRUB_NESTED }, { "maven", SCRUB_LINES },
	{ "mavenrc", SCRUB_SHELL },	{ "netrc", SCRUB_ALL },	     { "npmrc", SCRUB_LINES },
	{ "pacman", SCRUB_LINES },	{ "pip", SCRUB_LINES },	     { "pnpm", SCRUB_LINES },
	{ "profile", SCRUB_SHELL },	{ "proxy", SCRUB_SHELL },    { "pypirc", SCRUB_LINES },
	{ "Renviron", SCRUB_LINES },	{ "settings", SCRUB_LINES }, { "uv", SCRUB_NESTED },
	{ "wgetrc", SCRUB_LINES },	{ "yarn", SCRUB_NESTED },    { "yarnrc", SCRUB_NESTED },
	{ "yum", SCRUB_LINES },		{ "zprofile", SCRUB_SHELL }, { "zshenv", SCRUB_SHELL },
	{ "zshrc", SCRUB_SHELL },	{ "zypp", SCRUB_LINES },     { NULL },
};

/* Among those, a later word decides the syntax. */
static const struct kind formats[] = {
	{ "auth", SCRUB_ALL },
	{ "credentials", SCRUB_ALL },
	{ "netrc", SCRUB_ALL },
	{ "json", SCRUB_NESTED },
	{ "toml", SCRUB_NESTED },
	{ "yaml", SCRUB_NESTED },
	{ "yml", SCRUB_NESTED },
	{ "sh", SCRUB_SHELL },
	{ "xml", SCRUB_XML },
	{ "properties", SCRUB_LINES },
	{ NULL },
};

/* What lies among the settings and holds no credential. */
static const struct kind others[] = {
	{ "asc" },	{ "crt" },	   { "gpg" },	  { "jar" },
	{ "keyrings" }, { "keys" },	   { "plugins" }, { "preferences" },
	{ "logging" },	{ "completions" }, { NULL },
};

enum reach {
	NAMED_FILES, /* where a folder of such a name is the program itself */
	NAMED, /* files, and all in folders */
	EVERYTHING,
};

static const struct place {
	const char *pattern;
	enum reach reach;
	enum scrub_syntax syntax; /* for EVERYTHING */
} places[] = {
	{ "/etc", NAMED },
	{ "/etc/default", NAMED },
	{ "/etc/sysconfig", NAMED },
	{ "/etc/xdg", NAMED },
	{ "/etc/zsh", NAMED },
	{ "/etc/R", NAMED },
	{ "/etc/systemd/system/docker.service.d", EVERYTHING, SCRUB_SHELL },
	{ "/etc/systemd/system.conf.d", EVERYTHING, SCRUB_SHELL },
	{ "/usr", NAMED_FILES },
	{ "/usr/etc", NAMED },
	{ "/usr/local", NAMED_FILES },
	{ "/usr/local/etc", NAMED },
	{ "/usr/local/share/.config", NAMED },
	{ "/usr/local/cargo/c*", EVERYTHING, SCRUB_NESTED },
	{ "/usr/local/bundle/config*", EVERYTHING, SCRUB_NESTED },
	{ "/usr/local/go/go.env*", EVERYTHING, SCRUB_LINES },
	{ "/usr/lib/node_modules/npm/npmrc", EVERYTHING, SCRUB_LINES },
	{ "/usr/local/lib/node_modules/npm/npmrc", EVERYTHING, SCRUB_LINES },
	{ "/usr/share/nodejs/npm/npmrc", EVERYTHING, SCRUB_LINES },
	{ "/usr/share/pip", NAMED_FILES },
	{ "/usr/share/gradle/init.d", EVERYTHING, SCRUB_NESTED },
};

/* In each folder of /opt, and in each of /usr/local that is named after such a program. */
static const struct place below_prefix[] = {
	{ ".", NAMED_FILES },
	{ "etc", NAMED },
	{ "conf", NAMED_FILES },
	{ "init.d", EVERYTHING, SCRUB_NESTED },
	{ "condarc.d", EVERYTHING, SCRUB_NESTED },
	{ ".cargo/c*", EVERYTHING, SCRUB_NESTED },
	{ "config.toml", EVERYTHING, SCRUB_NESTED },
	{ "credentials.toml", EVERYTHING, SCRUB_ALL },
};

struct search {
	struct view *view;
	struct held *held;
	bool under_root;
	struct view *clean; /* the files that have no credential, and are in no snapshot */
};

/* The last word of the name that the table has. */
static const struct kind *find_kind(const struct kind *table, const char *name)
{
	struct cursor rest = cursor_of_text(name);
	const struct kind *found = NULL;

	do {
		struct cursor word = cursor_span(&rest, ascii_is_letter);

		for (const struct kind *kind = table; word.size && kind->word; kind++)
			if ((uint8_t)kind->word[0] == word.data[0] && cursor_is(word, kind->word))
				found = kind;
	} while (cursor_skip(&rest, 1));
	return found;
}

/* Whoever names the file itself in --ro means its credential to be used. */
static bool is_wanted_whole(const struct view *view, const char *real)
{
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].kind == VIEW_READABLE &&
		    strcmp(view->entries[i].path, real) == 0)
			return true;
	return view_can_change(view, real);
}

/* What is no text, as an editor's swap file or a packed copy, cannot be judged and is emptied. */
static void judge(struct buffer *shown, const struct buffer *text, enum scrub_syntax syntax)
{
	if (text->size && !memchr(buffer_view(text).data, '\0', text->size))
		scrub(shown, buffer_view(text), syntax);
}

static void add_copy(struct view *view, const char *path, const struct buffer *text,
		     bool executable)
{
	view_add_file(view, path, buffer_view(text));
	view_add(view, VIEW_FILE, path)->executable = executable;
}

/* For a file that no snapshot has. */
static void cover_file(const struct search *search, const char *path, enum scrub_syntax syntax)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	auto_buffer struct buffer text = { 0 }, shown = { 0 };
	auto_free char *real = NULL;
	struct error ignored;
	struct stat file;

	/* A copy must not reveal what the workload could not have read. */
	if (fd < 0 || fstat(fd, &file) < 0 || !S_ISREG(file.st_mode) ||
	    (search->under_root && !(file.st_mode & S_IROTH)))
		return;
	if (file_read_fd(fd, path, FILE_MAX, &text, &ignored) == 0)
		judge(&shown, &text, syntax);
	real = realpath(path, NULL);
	if (!real || !view_shows(search->view, real) || is_wanted_whole(search->view, real))
		return;
	if (!cursor_equal(buffer_view(&shown), buffer_view(&text)) || file.st_size > FILE_MAX)
		held_add_file(search->held, real, buffer_view(&shown));
	else if (view_is_system(search->view, real))
		add_copy(search->clean, real, &shown, file.st_mode & S_IXUSR);
}

static void visit_file(const struct search *search, const char *path, enum scrub_syntax syntax)
{
	struct buffer *copy = snapshot_content(search->view, path);
	struct buffer shown = { 0 };

	if (!copy) {
		cover_file(search, path, syntax);
		return;
	}
	judge(&shown, copy, syntax);
	buffer_free(copy);
	*copy = shown;
}

static void visit(const struct search *search, const char *path, struct place place, int depth);

static void visit_entry(const struct search *search, const char *folder, const char *name,
			struct place place, int depth)
{
	const struct kind *program = place.reach == EVERYTHING ? NULL : find_kind(programs, name);
	const struct kind *format;
	auto_free char *path = NULL;

	if ((!program && place.reach != EVERYTHING) || find_kind(others, name))
		return;
	if (program)
		place.syntax = program->syntax;
	format = find_kind(formats, name);
	/* apt.conf.d/99proxy-auth is no netrc. */
	if (format && place.syntax != SCRUB_ALL &&
	    (format->syntax != SCRUB_ALL || strstr(name, format->word) <= name + (name[0] == '.')))
		place.syntax = format->syntax;
	path = path_join(folder, name);
	if (place.reach == NAMED_FILES || depth == DEPTH_MAX ||
	    snapshot_content(search->view, path))
		visit_file(search, path, place.syntax);
	else
		visit(search, path, (struct place){ NULL, EVERYTHING, place.syntax }, depth + 1);
}

static void visit(const struct search *search, const char *path, struct place place, int depth)
{
	auto_with(strings_free) struct strings names = { 0 };
	struct stat status;

	if (stat(path, &status) < 0)
		return;
	if (!S_ISDIR(status.st_mode) && place.reach == EVERYTHING)
		visit_file(search, path, place.syntax);
	else if (place.reach == NAMED_FILES || !snapshot_take(search->view, path, &names))
		file_list(AT_FDCWD, path, &names);
	for (size_t i = 0; i < names.count; i++)
		visit_entry(search, path, names.items[i], place, depth);
}

static void visit_places(const struct search *search, const char *prefix, const struct place *list,
			 size_t count)
{
	for (const struct place *place = list; place < list + count; place++) {
		auto_free char *pattern = path_join(prefix, place->pattern);
		glob_t found = { 0 };

		if (strchr(place->pattern, '*'))
			glob(pattern, GLOB_NOSORT, NULL, &found);
		else
			visit(search, pattern, *place, 0);
		for (size_t i = 0; i < found.gl_pathc; i++)
			visit(search, found.gl_pathv[i], *place, 0);
		globfree(&found);
	}
}

static void visit_prefixes(const struct search *search, const char *path, bool all)
{
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		const char *name = entry->d_name;
		auto_free char *prefix = path_join(path, name);

		if (name[0] != '.' && (all || strstr(name, "conda") || strstr(name, "forge") ||
				       strstr(name, "node") || find_kind(programs, name)))
			visit_places(search, prefix, below_prefix, ARRAY_SIZE(below_prefix));
	}
	closedir(folder);
}

/* The host may write to them. This comes last, as one may have a credential by another syntax. */
static void copy_clean(struct view *view, const struct view *clean)
{
	for (struct view_entry *file = clean->entries; file < clean->entries + clean->count; file++)
		if (!snapshot_content(view, file->path) && !view_covers(view, file->path))
			add_copy(view, file->path, &file->content, file->executable);
}

void settings_cover(struct view *view, struct held *held, bool under_root)
{
	auto_with(view_free) struct view clean = { 0 };
	struct search search = { view, held, under_root, &clean };

	visit_places(&search, "/", places, ARRAY_SIZE(places));
	/* Debian's is a link to /etc/maven. */
	if (access("/etc/maven", F_OK) < 0)
		visit_places(&search, "/usr/share/maven", below_prefix, ARRAY_SIZE(below_prefix));
	visit_prefixes(&search, "/opt", true);
	visit_prefixes(&search, "/usr/local", false);
	copy_clean(view, &clean);
}
