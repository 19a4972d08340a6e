/* The keeper's verdicts on a path, and the hooks by which others take part in them. */
#pragma once

#include <sys/stat.h>

#include "base/buffer.h"
#include "base/memory.h"

/* Begins a closing line that tells of a danger to the host, which --quiet does not leave out. */
#define HELD_WARNING "warning: "

static inline bool held_is_warning(const char *line)
{
	return strncmp(line, HELD_WARNING, strlen(HELD_WARNING)) == 0;
}

/* The first few, for a closing line. */
must_check char *held_join_names(const struct strings *names);

/* In the order of strictness. */
enum held_verdict {
	HELD_FREE,
	/*
	 * Leads to held paths, as `.git` does. A folder is live, but when it is renamed, from or to
	 * this name, each entry is judged anew. A file or a symbolic link by this name is held.
	 */
	HELD_ON_THE_WAY,
	/*
	 * A file that is held, unless it comes by a rename and passes(). Then the host gets a copy
	 * at once, which the workload has never had open.
	 */
	HELD_CHECKED,
	HELD_PRIVATE, /* held, with all below it */
	HELD_REFUSED, /* cannot be made or changed: EROFS */
};

/*
 * What the workload changed at a held path. `before` and `after` are paths in the store: what it
 * first saw there, and what it left. Each is a file, a folder, a symbolic link, or missing.
 */
struct held_change {
	const char *path, *before, *after;
};

/* The workload offers the host's git a file to write (undo.h): these texts, each with a NUL. */
enum {
	HELD_OFFER_PATH,
	HELD_OFFER_FOLDER, /* git's */
	HELD_OFFER_STAGED, /* empty if it is HEAD that changes, not the index */
	HELD_OFFER_OLD, /* the version that it replaces, or empty */
	HELD_OFFER_NEW, /* or empty */
	HELD_OFFER_FIELDS
};

/* None is added to so many bytes of them. */
#define HELD_OFFERS_FULL (1 << 28)

/* Takes so many texts, each with a NUL. */
must_check bool held_take_texts(struct cursor *rest, const char **texts, size_t count);

/* A version begins with the file's mode, in octal. */
static inline mode_t held_type_of(const char *version)
{
	return S_ISLNK(strtoul(version, NULL, 8)) ? S_IFLNK : S_IFREG;
}

/* What the keeper can be asked once all is settled. */
struct held_outcome {
	/* Whether a change to the path would be held or refused. */
	bool (*is_held)(void *keeper, const char *path, mode_t type);
	/* The folder in the store of the record in which a change to the path waits, or NULL. */
	char *(*find_record)(void *keeper, const char *path);
	void *keeper;
};

/* All run in the keeper, a fork of the monitor that outlives a killed one. Each may be NULL. */
struct held_hooks {
	/*
	 * Asked about each path that the workload is about to change in a writable share, and first
	 * about each folder on the way to it. It must be quick. It runs with the workload's rights
	 * and view of the files. `type` is the S_IFMT of what is to be there, or else of what is.
	 */
	enum held_verdict (*judge)(void *context, const char *path, mode_t type);
	/*
	 * Whether a file may have a second name outside the shares. It is then replaced by a copy
	 * before it is changed, or gets a name of which this is false. It must be true of each
	 * folder whose rename would make it false. Runs as judge().
	 */
	bool (*is_borrowed)(void *context, const char *path);
	/* Whether `file` may take a HELD_CHECKED path. Runs with the monitor's rights and view. */
	bool (*passes)(void *context, const char *path, const char *file);
	/* Whether a rename to this path may make offers. With it come the next three. */
	bool (*may_offer)(const char *path);
	/* Adds the offers that the rename of `file` would make. These run as passes(). */
	void (*list_offers)(void *context, const char *path, const char *file,
			    struct buffer *offers);
	bool (*has_version)(const char *file, const char *version);
	bool (*is_at_work)(const char *folder);
	/* Adds the path of each symbolic link in the writable shares. Runs as passes(). */
	bool (*list_links)(void *context, struct strings *paths);
	/* The text of the host's placeholder for a new file; NULL for none. Runs as judge(). */
	const char *(*placeholder)(void *context, const char *path);
	/* Whether a covered file, or what the host puts there, has no secret. Runs as judge(). */
	bool (*is_public)(void *context, const char *path);
	/*
	 * The rest run with the monitor's rights and view, once the workload and the placeholders
	 * are gone. settle() may change the host's file, and rewrite `before` and `after`. True has
	 * the change applied now. Otherwise it stays held unless the two are equal, and
	 * `outgate held apply` will put `after` in place if the host's file is equal to `before`.
	 */
	bool (*settle)(void *context, const struct held_change *change);
	/* After the last settle(). What it adds to `notes` joins the closing lines. */
	void (*finish)(void *context, const struct held_outcome *outcome, struct strings *notes);
	void *context;
};
