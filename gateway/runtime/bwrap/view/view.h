/*
 * The plan of the sandbox's file system. Making it mounts nothing; mounts.h carries it out.
 *
 * Every path is a real one, and is the same inside and outside. Shares are added first, since what
 * comes later asks them what the workload can reach.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/memory.h"

/* In the order in which entries for one path are mounted; the last is on top. */
enum view_kind {
	/* The ground. */
	VIEW_FOLDER, /* empty and read-only */
	VIEW_LINK, /* a symbolic link to `content` */
	VIEW_SYSTEM, /* the host's, read-only */
	VIEW_FRESH, /* empty, writable, in memory */
	VIEW_WRITABLE, /* the host's, shared */
	VIEW_READABLE,
	VIEW_STATE, /* the host's folder `source`, writable (state.h) */
	/* What is laid over it. */
	VIEW_PIN, /* cannot be renamed or removed */
	VIEW_LOCK, /* nor changed */
	VIEW_SEED, /* in a fresh folder, a file that begins with `content` */
	VIEW_FILE, /* read-only, with `content` */
	VIEW_HIDE, /* read-only and empty */
};

static inline bool view_is_hosts(enum view_kind kind)
{
	return kind == VIEW_SYSTEM || kind == VIEW_WRITABLE || kind == VIEW_READABLE;
}

struct view_entry {
	enum view_kind kind;
	char *path, *source;
	struct buffer content;
	const char *original; /* a VIEW_FILE without content shows the one at this path */
	uint8_t late; /* if not 0, the file begins empty, and mounts.h hands it over with this tag
		       */
	unsigned int staged; /* for mounts.c: the number of a VIEW_FILE on the stage, or 0 */
	bool is_snapshot; /* a VIEW_SYSTEM folder, as it was at the start */
	bool executable;
	bool held; /* a VIEW_FILE that may look writable, since the keeper takes each write */
	bool copy_on_write; /* a VIEW_READABLE with an overlay on it, */
	char *upper; /* whose record in the store this is (store/cow.h) */
	bool owned; /* under root, the files of its owner are the workload's */
};

struct view {
	struct view_entry *entries;
	size_t count;
	size_t edits; /* grows with each entry that is added, or handed out to be changed */
	struct map snapshot; /* see snapshot.h */
	char *working_folder;
	uint64_t memory; /* --memory, or 0 */
};

struct view_request {
	const struct strings *readable, *writable, *copied; /* as the user gave them */
	const struct strings *caller_homes;
	const char *home;
};

/* The system folders, the fresh ones, the shares and the working folder. Free it either way. */
must_check int view_init(struct view *view, const struct view_request *request, struct error *err);
void view_free(struct view *view);

/* As one more --ro. */
must_check int view_add_readable(struct view *view, const char *path, struct error *err);
/* Whether a link of the host's is there, on the way to a share. */
bool view_has_link(const struct view *view, const char *path);

/* Returns the entry, which may be one that was there already, valid until the next is added. */
struct view_entry *view_add(struct view *view, enum view_kind kind, const char *path);
void view_add_file(struct view *view, const char *path, struct cursor content);
/* Shows a file that was added before at one more path. `original` must outlast the view. */
void view_add_again(struct view *view, const char *path, const char *original);
void view_add_seed(struct view *view, const char *path, struct cursor content);
/* As view_add_file(), for a name in /etc that the host may lack. */
must_check int view_add_etc_file(struct view *view, const char *path, const char *text,
				 struct error *err);

/* Whether the host's file at a real path shows in the sandbox; whether it can be changed there. */
bool view_shows(const struct view *view, const char *path);
bool view_can_change(const struct view *view, const char *path);
/*
 * Whether something else is shown at this very path. The host's file must then not be mounted there
 * as well: the cover would stand on it, and fall off when the host replaces it.
 */
bool view_covers(const struct view *view, const char *path);
/* Whether it shows as part of the system, or of a read-only `/`, and not by a share of its own. */
bool view_is_system(const struct view *view, const char *path);

/* Whether an empty folder at this real path would cover nothing that programs need. */
bool view_can_be_home(const char *path);

/* Into the order of mounting. */
void view_sort(struct view *view);
