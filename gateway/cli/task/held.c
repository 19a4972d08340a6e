#include <fcntl.h>

#include "base/host_path.h"
#include "base/text.h"
#include "gateway/cli/commands.h"
#include "gateway/runtime/bwrap/git/staged.h"
#include "gateway/runtime/bwrap/held/store/cow.h"
#include "gateway/runtime/bwrap/held/store/diff.h"

struct review {
	int (*act)(struct review *review, const struct change *change);
	bool settles, force;
	char *here;
	const struct strings *operands;
	struct strings paths; /* the real path of each operand */
	bool *found; /* for each operand */
	/* Of the store in hand. */
	const char *task, *folder;
	bool running, introduced;
	size_t count;
	int status;
};

/* The file itself may be missing, or a link, and is meant all the same. */
static char *real_path_of(const char *here, const char *given)
{
	auto_free char *path = path_join(here, given), *parent = NULL, *real = NULL;
	char *slash;

	while ((slash = strrchr(path, '/')) > path && !slash[1])
		*slash = '\0';
	if (!S_ISLNK(tree_mode((struct node){ AT_FDCWD, path })) && (real = realpath(path, NULL)))
		return take_pointer(&real);
	parent = path_parent(path);
	real = realpath(parent, NULL) ?: real_path_of(here, parent);
	return path_join(real, slash + 1);
}

static bool is_selected(struct review *review, const char *path)
{
	bool selected = !review->paths.count && (path_within(path, review->here) ||
						 strcmp(review->folder, review->here) == 0);

	for (size_t i = 0; i < review->paths.count; i++)
		if (path_within(path, review->paths.items[i]) ||
		    strcmp(review->task, review->operands->items[i]) == 0)
			selected = review->found[i] = true;
	return selected;
}

static void tell(const struct review *review, const char *deed, const struct change *change)
{
	auto_free char *name = text_printable(change_name(change, review->here));

	printf("%s %s\n", deed, name);
}

static int show(struct review *review, const struct change *change)
{
	auto_buffer struct buffer text = { 0 };

	if (change_is_implied(change))
		return 0;
	if (!review->introduced) {
		buffer_add_text(&text, "# task ");
		text_add_printable(&text, cursor_of_text(review->task));
		buffer_add_text(&text, review->running ? ", still running\n" : "\n");
	}
	review->introduced = true;
	diff_add(&text, change, change_name(change, review->here));
	fputs(buffer_text(&text), stdout);
	return 0;
}

/* The visit of a folder comes after those of its entries, and is silent. */
static int settled(struct review *review, const char *deed, const struct change *change)
{
	struct error err;
	int released = git_release_staged(change->record->location, change->path, &err);

	if (released > 0)
		cli_message(
			"HEAD still has the task's %s, which `git stash` or `git reset --hard` would write; "
			"yours is staged, so commit it",
			change_name(change, review->here));
	if (released < 0) {
		cli_message("%s stays held: %s", change_name(change, review->here), err.text);
		review->status = STATUS_NO;
		return 0;
	}
	if (!S_ISDIR(tree_mode(change->before)) && !S_ISDIR(tree_mode(change->after)))
		tell(review, deed, change);
	change_drop(change);
	return 0;
}

static int apply(struct review *review, const struct change *change)
{
	struct error err;

	if (change_is_implied(change))
		return 0;
	if (change_apply(change, review->force, &err) == 0)
		return settled(review, "applied", change);
	cli_message("%s stays held: %s", change_name(change, review->here), err.text);
	review->status = STATUS_NO;
	return 0;
}

static int drop(struct review *review, const struct change *change)
{
	return settled(review, "dropped", change);
}

static int visit_change(void *context, const struct change *change)
{
	struct review *review = context;

	if (!is_selected(review, change->path))
		return 0;
	review->count++;
	if (!review->running || !review->settles)
		return review->act(review, change);
	if (!review->introduced)
		cli_message("the task %s still runs; its files stay held until it ends",
			    review->task);
	review->introduced = true;
	review->status = STATUS_NO;
	return 0;
}

static int visit_record(void *context, const struct record *record)
{
	struct review *review = context;

	if ((review->running && cow_is_open(record)) ||
	    changes_each(record, visit_change, review) == 0 || !is_selected(review, record->path))
		return 0;
	if (!review->running && review->act == drop)
		return tree_remove((struct node){ AT_FDCWD, record->location });
	cli_message("cannot read all that is held for %s; see %s", record->path, record->location);
	review->status = STATUS_USAGE;
	return 0;
}

static void review_store(struct review *review, const char *path)
{
	auto_with(store_free) struct store store = { mem_strdup(path), -1 };
	auto_free char *task = NULL, *folder = NULL;

	review->running = !store_open(&store);
	review->task = task = store_text(store.fd, "task");
	review->folder = folder = store_text(store.fd, "folder");
	review->introduced = false;
	if (!task || !folder)
		return;
	if (!review->running)
		store_tidy(&store);
	store_each(&store, visit_record, review);
	if (!review->running && review->settles)
		store_tidy(&store);
}

static int conclude(struct review *review)
{
	fflush(stdout);
	for (size_t i = 0; i < review->paths.count; i++)
		if (!review->found[i]) {
			cli_message("nothing is held for %s", review->operands->items[i]);
			review->status = review->status ?: STATUS_NO;
		}
	if (!review->count && !review->paths.count)
		cli_message("nothing is held for this folder");
	return review->status;
}

static int review_all(const struct args *args, struct review review)
{
	auto_with(strings_free) struct strings stores = { 0 };
	auto_free bool *found = mem_alloc(args->operands.count + 1);
	struct error err;
	auto_free char *here = getcwd(NULL, 0), *home = store_home(&err);
	auto_close int folder = home ? open(home, O_PATH | O_CLOEXEC) : -1;
	int status;

	if (!here)
		error_format_errno(&err, "cannot find the working folder");
	else if (home && (folder < 0 ? errno != ENOENT : tree_list(folder, &stores) < 0))
		error_format_errno(&err, "cannot read %s", home);
	else if (home)
		err.text[0] = '\0';
	if (err.text[0])
		return cli_fail(&err, STATUS_USAGE);
	review.here = here;
	review.found = found;
	review.operands = &args->operands;
	for (size_t i = 0; i < args->operands.count; i++)
		strings_take(&review.paths, real_path_of(here, args->operands.items[i]));
	for (size_t i = 0; i < stores.count; i++) {
		auto_free char *path = path_join(home, stores.items[i]);

		review_store(&review, path);
	}
	status = conclude(&review);
	strings_free(&review.paths);
	return status;
}

static int run_show(const struct args *args)
{
	return review_all(args, (struct review){ show });
}

static int run_apply(const struct args *args)
{
	return review_all(args, (struct review){ apply, true, args_flag(args, "force") });
}

static int run_drop(const struct args *args)
{
	return review_all(args, (struct review){ drop, true });
}

#define OPERANDS "[PATH|TASK...]"
#define SELECTION                                                                            \
	"An operand is a file, a folder, or a task's name. Without one, that is all in the " \
	"working folder, and all of the tasks that started in it."

const struct command command_held_show = {
	.name = "held show",
	.operands = OPERANDS,
	.summary = "Show, as a diff, the changes that `run` has kept from the host",
	.details = SELECTION,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run_show,
};

static const struct option_set apply_options = {
	"Options",
	(const struct option_spec[]){
		{ "force", NULL, "also overwrite a file that has changed on the host since" },
		{ 0 },
	},
};

const struct command command_held_apply = {
	.name = "held apply",
	.operands = OPERANDS,
	.summary = "Make held changes on the host",
	.details = SELECTION " The exit status is 1 if something stays held.",
	.sets = { &apply_options },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run_apply,
};

const struct command command_held_drop = {
	.name = "held drop",
	.operands = OPERANDS,
	.summary = "Throw held changes away",
	.details = SELECTION,
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run_drop,
};
