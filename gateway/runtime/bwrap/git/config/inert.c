/*
 * A list of what is safe: a key that a later git adds is not inert until it is added here. Each was
 * checked against git-config(1). Left out on purpose, though they name no program:
 *
 *	paths			git would read or write there (`core.excludesFile`)
 *	options, strategies	`-s x` runs git-merge-x (`branch.*.mergeOptions`, `pull.twohead`)
 *	formats			`%G?` runs gpg, and a newline adds a step to a rebase
 *	safeguards		`http.sslVerify`, `protocol.*`, `safe.*`, `clean.requireForce`
 *	what a push destroys	`remote.*.push`, and `remote.*.mirror` in the user's own repository
 */
#include "gateway/runtime/bwrap/git/config/inert.h"

#include <ctype.h>

#include "base/memory.h"

typedef bool check(const char *value, const struct git_surroundings *around);

bool git_is_among(const char *word, const char *words)
{
	struct cursor rest = cursor_of_text(words), wanted = cursor_of_text(word), piece;

	while (cursor_split(&rest, ' ', &piece))
		if (cursor_equal(piece, wanted))
			return true;
	return false;
}

/* Letters, digits, UTF-8 and the `others`, and nothing that could pass for an option. */
static bool is_made_of(struct cursor text, const char *others)
{
	for (size_t i = 0; i < text.size; i++)
		if (!isalnum(text.data[i]) && text.data[i] < 0x80 && !strchr(others, text.data[i]))
			return false;
	return text.size && text.data[0] != '-';
}

static bool text(const char *value, const struct git_surroundings *around)
{
	for (const char *c = value; c && *c; c++)
		if (iscntrl((unsigned char)*c) && *c != '\n' && *c != '\t')
			return false;
	return value;
}

static bool line(const char *value, const struct git_surroundings *around)
{
	return text(value, around) && !strchr(value, '\n');
}

/* A boolean, a number or a keyword. */
static bool word(const char *value, const struct git_surroundings *around)
{
	return !value || !value[0] || is_made_of(cursor_of_text(value + (value[0] == '-')), ".,-");
}

static bool word_if_new(const char *value, const struct git_surroundings *around)
{
	return around && around->is_new && word(value, around);
}

/* A ref or a refspec. */
static bool ref(const char *value, const struct git_surroundings *around)
{
	return line(value, around) && value[0] != '-' && !strpbrk(value, " \t");
}

static bool is_remote_name(const char *name)
{
	return is_made_of(cursor_of_text(name), "._-/+@") && !strchr("./", name[0]) &&
	       !strstr(name, "..");
}

/* `[user@]host[:port]`. Git decodes a `%` before it hands these to ssh. */
static bool is_authority(struct cursor authority, bool for_ssh)
{
	struct cursor user;

	if (cursor_until(&authority, '@', &user) &&
	    !is_made_of(user, for_ssh ? "._-+" : "._-+:%~=!*"))
		return false;
	if (cursor_accept(&authority, "["))
		return is_made_of(authority, ":.]");
	return is_made_of(authority, "._-:");
}

/* git-fetch(1), "GIT URLS". Any other scheme, and `name::address`, runs git-remote-NAME. */
static bool url(const char *value, const struct git_surroundings *around)
{
	struct cursor rest, authority;
	bool is_web;

	if (!line(value, around) || !value[0] || value[0] == '-')
		return false;
	rest = cursor_of_text(value);
	is_web = cursor_accept(&rest, "https://") || cursor_accept(&rest, "http://");
	if (is_web || cursor_accept(&rest, "ssh://") || cursor_accept(&rest, "git://"))
		return cursor_split(&rest, '/', &authority) && is_authority(authority, !is_web) &&
		       !strstr(value, "@[-") && (is_web || !strchr(value, '['));
	if (cursor_accept(&rest, "file:///"))
		value += strlen("file://");
	else if (value[strcspn(value, ":/")] == ':')
		return cursor_until(&rest, ':', &authority) && is_authority(authority, true) &&
		       !strchr(value, '[') && !cursor_accept(&rest, "//") &&
		       is_made_of(rest, "._-/~+@ ");
	return around && !strpbrk(value, "%~[") &&
	       around->is_harmless_remote(around->context, value);
}

static bool remote(const char *value, const struct git_surroundings *around)
{
	return value && (strcmp(value, ".") == 0 || is_remote_name(value) || url(value, around));
}

static bool worktree(const char *value, const struct git_surroundings *around)
{
	return around && line(value, around) && around->is_own_worktree(around->context, value);
}

/* Not `!command`. */
static bool update(const char *value, const struct git_surroundings *around)
{
	return value && git_is_among(value, "checkout rebase merge none");
}

/* Not a mode, which could let everyone write. */
static bool sharing(const char *value, const struct git_surroundings *around)
{
	return value && git_is_among(value, "0 1 2 false true umask group all world everybody");
}

static const struct {
	const char *section; /* with ".*" for any subsection */
	const char *names; /* NULL for all */
	check *accepts;
} inert[] = {
	{ "remote.*", "url pushurl", url },
	{ "remote.*", "fetch partialclonefilter", ref },
	{ "remote.*", "tagopt prune promisor followremotehead skipfetchall skipdefaultupdate",
	  word },
	{ "remote.*", "gh-resolved glab-resolved", ref },
	{ "remote.*", "mirror", word_if_new },
	{ "remote", "pushdefault", remote },
	{ "branch.*", "remote pushremote", remote },
	{ "branch.*", "merge vscode-merge-base gh-merge-base", ref },
	{ "branch.*", "rebase", word },
	{ "branch.*", "description", text },
	{ "branch", "autosetupmerge autosetuprebase sort", word },
	{ "submodule.*", "url", url },
	{ "submodule.*", "active ignore fetchrecursesubmodules shallow", word },
	{ "submodule.*", "branch", ref },
	{ "submodule.*", "update", update },
	{ "submodule", "active", line },
	{ "submodule", "recurse fetchjobs", word },
	{ "user", "name email", line },
	{ "user", "useconfigonly", word },
	{ "author", "name email", line },
	{ "committer", "name email", line },
	{ "core",
	  "repositoryformatversion filemode bare logallrefupdates symlinks ignorecase "
	  "precomposeunicode autocrlf safecrlf eol whitespace quotepath abbrev sparsecheckout "
	  "sparsecheckoutcone untrackedcache splitindex preloadindex commitgraph multipackindex "
	  "compression bigfilethreshold longpaths",
	  word },
	{ "core", "sharedrepository", sharing },
	{ "core", "worktree", worktree },
	{ "extensions", "worktreeconfig relativeworktrees", word },
	{ "extensions", "objectformat refstorage", word_if_new },
	{ "extensions", "partialclone", remote },
	{ "advice", NULL, word },
	{ "am", "keepcr threeway", word },
	{ "apply", "whitespace ignorewhitespace", word },
	{ "checkout", "guess workers", word },
	{ "checkout", "defaultremote", remote },
	{ "color", NULL, line },
	{ "color.*", NULL, line },
	{ "column", NULL, line },
	{ "commit", "cleanup status verbose", word },
	{ "diff",
	  "algorithm colormoved colormovedws context indentheuristic mnemonicprefix noprefix "
	  "renamelimit renames submodule wserrorhighlight",
	  word },
	{ "feature", "manyfiles", word },
	{ "fetch", "all parallel prune recursesubmodules writecommitgraph", word },
	{ "format", "signoff", word },
	{ "gc", "auto autodetach autopacklimit writecommitgraph", word },
	{ "grep", "column extendedregexp fullname linenumber patterntype", word },
	{ "i18n", "commitencoding logoutputencoding", word },
	{ "index", "sparse version threads skiphash", word },
	{ "init", "defaultbranch", ref },
	{ "log", "abbrevcommit date decorate follow mailmap", word },
	{ "maintenance", "auto strategy", word },
	{ "merge", "autostash conflictstyle ff log renamelimit renames renormalize stat", word },
	{ "pack", "threads window depth windowmemory usesparse", word },
	{ "pull", "autostash ff rebase", word },
	{ "push", "autosetupremote default followtags recursesubmodules useforceifincludes", word },
	{ "rebase", "abbreviatecommands autosquash autostash forkpoint stat updaterefs", word },
	{ "receive", "denynonfastforwards", word_if_new },
	{ "rerere", "autoupdate enabled", word },
	{ "stash", "showincludeuntracked showpatch showstat", word },
	{ "status", "branch relativepaths short showstash submodulesummary", word },
	{ "tag", "sort", ref },
	{ "worktree", "guessremote userelativepaths", word },
	/* git-lfs-config(5) */
	{ "lfs", "repositoryformatversion", word },
	{ "lfs.*", "access locksverify", word },
};

static check *find_check(const struct git_setting *setting)
{
	for (size_t i = 0; i < ARRAY_SIZE(inert); i++) {
		struct cursor rest = cursor_of_text(inert[i].section);

		if (cursor_accept(&rest, setting->section) &&
		    cursor_is(rest, setting->subsection ? ".*" : "") &&
		    (!inert[i].names || git_is_among(setting->name, inert[i].names)))
			return inert[i].accepts;
	}
	return NULL;
}

/* Git takes the name of a remote that has no URL for one, and a submodule's name for a path. */
static bool has_plain_subsection(const struct git_setting *setting)
{
	const char *name = setting->subsection;

	if (!name)
		return true;
	if (strcmp(setting->section, "remote") == 0)
		return is_remote_name(name);
	return line(name, NULL) &&
	       (strcmp(setting->section, "submodule") != 0 || !strstr(name, ".."));
}

bool git_is_inert(const struct git_setting *setting, const struct git_surroundings *around)
{
	check *accepts = find_check(setting);

	return accepts && has_plain_subsection(setting) && accepts(setting->value, around);
}

bool git_key_is_listed(const struct git_setting *setting)
{
	return find_check(setting);
}

bool git_key_takes_url(const struct git_setting *setting)
{
	check *accepts = find_check(setting);

	return accepts == url || accepts == remote;
}
