#include "gateway/runtime/bwrap/git/objects.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <openssl/evp.h>
#include <zlib.h>

#include "base/host_path.h"
#include "base/text.h"
#include "gateway/runtime/bwrap/git/index.h"
#include "gateway/runtime/bwrap/git/plumbing.h"
#include "gateway/runtime/bwrap/held/keeper/hooks.h"
#include "gateway/runtime/bwrap/held/store/tree.h"

/* Past this many, all are checked. */
#define CHANGED_MAX 16384
#define BLOCK_SIZE 16384
/* A file of nothing but holes could take days to hash. */
#define HOLES_MAX (1LL << 32)
#define FAN "[0-9a-f][0-9a-f]"
#define HASH FAN FAN FAN FAN FAN FAN "*" FAN FAN

enum kind {
	OTHER,
	FOLDER,
	LOOSE,
	LARGE, /* of Git LFS */
	PACK, /* or its index */
	CACHE,
};

struct check {
	const struct git_objects *objects;
	const char *folder;
	size_t hash_size;
	size_t forged, left; /* set aside, and not */
};

/* gitrepository-layout(5) and gitformat-pack(5). Some file systems ignore case. */
static const struct {
	const char *pattern;
	enum kind kind;
} layout[] = {
	{ "objects/" FAN "/" HASH, LOOSE },
	{ "objects/" FAN, FOLDER },
	{ "objects/pack", FOLDER },
	{ "objects/pack/*.idx", PACK },
	{ "objects/pack/*.pack", PACK },
	{ "objects/pack/*.rev", CACHE },
	{ "objects/pack/*.bitmap", CACHE },
	{ "objects/pack/multi-pack-index.d", FOLDER },
	{ "objects/pack/multi-pack-index.d/*", CACHE },
	{ "objects/pack/multi-pack-index", CACHE },
	{ "objects/info", FOLDER },
	{ "objects/info/commit-graph", CACHE },
	{ "objects/info/commit-graphs", FOLDER },
	{ "objects/info/commit-graphs/*", CACHE },
	{ "lfs/objects/" FAN, FOLDER },
	{ "lfs/objects/" FAN "/" FAN, FOLDER },
	{ "lfs/objects/" FAN "/" FAN "/" HASH, LARGE },
};

/* What goes by a pack's offsets: files of its own name, and those for all packs. */
static const char *const pack_endings[] = { "idx", "rev", "bitmap" };
static const char *const pack_tables[] = {
	"objects/pack/multi-pack-index",
	"objects/pack/multi-pack-index.d/multi-pack-index-chain",
};

static enum kind kind_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(layout); i++)
		if (fnmatch(layout[i].pattern, name, FNM_PATHNAME | FNM_CASEFOLD) == 0)
			return layout[i].kind;
	return OTHER;
}

const char *git_object_name(const char *path)
{
	for (const char *at = path; (at = strcasestr(at + 1, "/objects/"));) {
		if (at - path >= 4 && kind_of(at - 3) && at[-4] == '/')
			return at - 3;
		if (kind_of(at + 1))
			return at + 1;
	}
	return NULL;
}

void git_objects_note(struct git_objects *objects, const char *name)
{
	objects->all |= objects->changed.count >= CHANGED_MAX;
	if (objects->all)
		return;
	map_add(&objects->changed, name);
	if (kind_of(name) != PACK)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(pack_endings); i++) {
		auto_free char *other = mem_printf("%.*s.%s", (int)(strrchr(name, '.') - name),
						   name, pack_endings[i]);

		map_add(&objects->changed, other);
	}
	for (size_t i = 0; i < ARRAY_SIZE(pack_tables); i++)
		map_add(&objects->changed, pack_tables[i]);
}

/* Adds all that the bytes inflate to. Returns zlib's status. */
static int hash_inflated(EVP_MD_CTX *hash, z_stream *stream)
{
	uint8_t block[BLOCK_SIZE];
	int status;

	do {
		stream->next_out = block;
		stream->avail_out = sizeof(block);
		status = inflate(stream, Z_NO_FLUSH);
		EVP_DigestUpdate(hash, block, sizeof(block) - stream->avail_out);
	} while (status == Z_OK && !stream->avail_out);
	stream->next_out = NULL;
	return status == Z_BUF_ERROR ? Z_OK : status;
}

static bool has_hash(struct node node, const char *expected, bool is_deflated)
{
	auto_close int fd = openat(node.folder, node.name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	EVP_MD_CTX *hash = mem_check(EVP_MD_CTX_new());
	auto_buffer struct buffer found = { 0 };
	uint8_t block[BLOCK_SIZE];
	z_stream stream = { 0 };
	int status = inflateInit(&stream);
	unsigned int digest_size = 0;
	ssize_t size;

	EVP_DigestInit(hash, strlen(expected) == 64 ? EVP_sha256() : EVP_sha1());
	while (status == Z_OK && (size = read(fd, block, sizeof(block))) > 0) {
		stream.next_in = block;
		stream.avail_in = (unsigned int)size;
		if (is_deflated)
			status = hash_inflated(hash, &stream);
		else
			EVP_DigestUpdate(hash, block, (size_t)size);
	}
	EVP_DigestFinal(hash, block, &digest_size);
	EVP_MD_CTX_free(hash);
	inflateEnd(&stream);
	text_add_hex(&found, cursor_of(block, digest_size));
	/* Git reads nothing from it. It may be of another program's store with the same layout. */
	if (status == Z_DATA_ERROR && !stream.total_out)
		return true;
	return (!is_deflated || status == Z_STREAM_END) &&
	       strcasecmp(buffer_text(&found), expected) == 0;
}

static bool is_true(const struct check *check, struct node node, const char *name)
{
	auto_free char *path = path_join(check->folder, name), *hash = NULL;

	switch (kind_of(name)) {
	case LOOSE:
		hash = mem_printf("%.2s%s", name + strlen("objects/"), node.name);
		return has_hash(node, hash, true);
	case LARGE:
		return has_hash(node, node.name, false);
	case PACK:
		return strcasecmp(strrchr(name, '.'), ".idx") != 0 ||
		       git_index_fits_pack(path, check->hash_size);
	default:
		return false;
	}
}

static void check_file(struct check *check, struct node node, const char *name)
{
	auto_free char *aside = mem_printf("%s.forged", node.name);
	struct stat file;

	if (fstatat(node.folder, node.name, &file, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	if (S_ISREG(file.st_mode) && file.st_size < HOLES_MAX + file.st_blocks * S_BLKSIZE * 16 &&
	    is_true(check, node, name) &&
	    (file.st_nlink == 1 || tree_replace(node, node, 0, geteuid() ? NULL : &file) == 0))
		return;
	tree_remove((struct node){ node.folder, aside });
	if (renameat(node.folder, node.name, node.folder, aside) == 0)
		check->forged++;
	else
		check->left += errno != ENOENT;
}

static void check_folder(struct check *check, struct node node, const char *name)
{
	const struct git_objects *objects = check->objects;
	auto_with(strings_free) struct strings entries = { 0 };
	auto_close int folder = tree_open(node);

	if (S_ISDIR(tree_mode(node)) && tree_list(folder, &entries) < 0)
		check->left++;
	for (size_t i = 0; i < entries.count; i++) {
		struct node entry = { folder, entries.items[i] };
		auto_free char *inner = path_join(name, entry.name);
		bool changed = objects->all || map_find(&objects->changed, inner);
		enum kind kind = kind_of(inner);

		if (kind == FOLDER && S_ISDIR(tree_mode(entry)))
			check_folder(check, entry, inner);
		else if (kind == CACHE && changed)
			check->left += tree_remove(entry) < 0;
		else if (kind && changed)
			check_file(check, entry, inner);
	}
}

void git_objects_check(const struct git_objects *objects, const char *folder, struct strings *notes)
{
	struct check check = { objects, folder };
	auto_close int top = -1, lfs = -1;

	if (!objects->all && !objects->changed.count)
		return;
	check.hash_size = git_hash_size(folder);
	top = path_open(AT_FDCWD, folder);
	lfs = tree_open((struct node){ top, "lfs" });
	check_folder(&check, (struct node){ top, "objects" }, "objects");
	check_folder(&check, (struct node){ lfs, "objects" }, "lfs/objects");
	if (check.left)
		strings_take(notes,
			     mem_printf(HELD_WARNING
					"%s may have forged objects that could not be set aside; "
					"run `git fsck` before you check anything out",
					folder));
	else if (check.forged)
		strings_take(
			notes,
			mem_printf(
				HELD_WARNING
				"objects in %s were not what their names say, and are renamed to "
				"*.forged; `git fsck` lists any that are missing now",
				folder));
}
