/* The monitor's side of held.h. */
#include "gateway/runtime/bwrap/held/held.h"

#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/wait.h>
#include <time.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/monitor/task.h"
#include "gateway/runtime/bwrap/held/keeper/covers.h"
#include "gateway/runtime/bwrap/held/store/cow.h"
#include "gateway/runtime/bwrap/held/store/summary.h"
#include "gateway/runtime/bwrap/stub/packet.h"
#include "gateway/runtime/bwrap/view/protected_paths.h"
#include "gateway/runtime/bwrap/view/snapshot.h"
#include "gateway/shared/dirs.h"

#define MACHINE_LIST "/etc/outgate/held.list"
#define LIST_MAX (1 << 20)
#define REPORT_MAX (1 << 24)

struct held {
	struct keeper keeper;
	struct view *view;
	struct task *task;
	struct event *watch; /* for the first call, and then for the keeper's end */
	pid_t child;
	int report;
	struct error fault;
};

static int read_list(struct held *held, const char *path, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	strings_add(&held->keeper.lists, path);
	if (file_read(path, LIST_MAX, &text, err) < 0)
		return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
	return names_parse(&held->keeper.rules.names, buffer_view(&text), path, &held->keeper.paths,
			   err);
}

static int read_lists(struct held *held, struct error *err)
{
	auto_free char *own = NULL, *folder = dirs_config_folder();

	if (read_list(held, MACHINE_LIST, err) < 0)
		return -1;
	/* A service may have been left another user's HOME. */
	if (!folder || (access(folder, X_OK) < 0 && errno == EACCES))
		return 0;
	own = path_join(folder, "outgate/held.list");
	return read_list(held, own, err);
}

struct held *held_new(struct view *view, struct error *err)
{
	struct held *held = mem_alloc(sizeof(*held));

	*held = (struct held){
		.keeper = { .store.fd = -1, .listener = -1, .stub = -1, .inside = -1 },
		.view = view,
		.report = -1,
	};
	if (read_lists(held, err) == 0)
		return held;
	held_free(held);
	return NULL;
}

void held_add_path(struct held *held, const char *path)
{
	strings_add(&held->keeper.paths, path);
}

static struct cover *add_cover(struct keeper *keeper, const char *path, struct cursor content)
{
	struct cover *cover;

	for (size_t i = 0; i < keeper->cover_count; i++)
		if (strcmp(keeper->covers[i].path, path) == 0)
			return NULL;
	keeper->covers = mem_grow(keeper->covers, keeper->cover_count, sizeof(*keeper->covers));
	cover = &keeper->covers[keeper->cover_count++];
	*cover = (struct cover){ mem_strdup(path), .parent = -1 };
	buffer_add_cursor(&cover->content, content);
	return cover;
}

void held_add_file(struct held *held, const char *path, struct cursor content)
{
	struct cover *cover = add_cover(&held->keeper, path, content);

	view_add_file(held->view, path, content);
	if (cover && view_can_change(held->view, path))
		cover->held = view_add(held->view, VIEW_FILE, path)->held = true;
	rules_add(&held->keeper.rules, path, HELD_PRIVATE);
}

void held_add_note(struct held *held, const char *line)
{
	strings_add(&held->keeper.notes, line);
}

void held_set_hooks(struct held *held, const struct held_hooks *hooks)
{
	held->keeper.rules.hooks = *hooks;
}

static void add_hidden(struct keeper *keeper, const char *path, bool is_credential)
{
	add_cover(keeper, path, cursor_of(NULL, 0));
	for (size_t i = 0; i < keeper->cover_count; i++)
		if (strcmp(keeper->covers[i].path, path) == 0)
			keeper->covers[i].is_credential |= is_credential;
}

int held_hide(struct held *held, const char *given, bool is_credential, struct error *err)
{
	auto_free char *path = path_join(held->view->working_folder, given);
	auto_with(path_trail_free) struct path_trail trail;

	path_trace(path, &trail);
	if (!given[0] || (trail.error && trail.error != ENOENT))
		return error_set(err, "--hide '%s': %s", given,
				 strerror(given[0] ? trail.error : ENOENT));
	if (!trail.error && path_within(held->view->working_folder, trail.end))
		return error_set(err, "--hide '%s' would hide the working folder", given);
	if (!trail.error && view_shows(held->view, trail.end))
		add_hidden(&held->keeper, trail.end, is_credential);
	if (!trail.error)
		return protect_hide(held->view, path, err);
	/* A profile may name a file that only some folders have. A slip of the pen must show. */
	strings_take(&held->keeper.notes, mem_printf("--hide '%s': there was no such file", given));
	if (trail.cut_short || !view_shows(held->view, trail.end))
		return 0;
	rules_add(&held->keeper.rules, trail.end, HELD_REFUSED);
	add_cover(&held->keeper, trail.end, cursor_of(NULL, 0));
	return 0;
}

static int prepare_overlay(struct keeper *keeper, struct view_entry *entry, struct error *err)
{
	if (!S_ISDIR(tree_mode((struct node){ AT_FDCWD, entry->path })))
		return error_set(err, "--cow %s: that is no folder", entry->path);
	if (!keeper->store.path) {
		free(store_home(err));
		return -1;
	}
	if (keeper->store.fd >= 0 ||
	    store_create(&keeper->store, keeper->working_folder, keeper->task) == 0)
		entry->upper = cow_prepare(&keeper->store, entry->path, keeper->account);
	strings_add(&keeper->overlays, entry->path);
	return entry->upper ? 0
			    : error_errno(err, "cannot keep the changes to %s in %s", entry->path,
					  keeper->store.path);
}

int held_plan(struct held *held, const struct account *account, const struct task *task,
	      struct error *err)
{
	struct keeper *keeper = &held->keeper;
	struct view *view = held->view;
	struct error none;
	auto_free char *home = store_home(&none);

	keeper->account = account;
	keeper->working_folder = mem_strdup(view->working_folder);
	keeper->task = mem_strdup(task_name(task));
	if (home)
		keeper->store.path = store_path(home);
	for (size_t i = 0; i < view->count; i++)
		if (view->entries[i].copy_on_write &&
		    prepare_overlay(keeper, &view->entries[i], err) < 0)
			return -1;
	clock_gettime(CLOCK_REALTIME_COARSE, &keeper->begun);
	return home ? protect_hide(view, home, err) : 0;
}

void held_take_view(struct held *held)
{
	const struct view *view = take_pointer(&held->view);
	struct keeper *keeper = &held->keeper;

	/* The covers that follow are for logs, which are not worth a slower open(). */
	for (size_t i = 0; i < keeper->cover_count; i++) {
		struct cover *cover = &keeper->covers[i];

		cover->screened = cover_hides(keeper, cover);
		cover->in_snapshot = snapshot_has_folder_of(view, cover->path);
		keeper->screens |= cover->screened;
	}
	for (const struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++)
		if (entry->kind == VIEW_HIDE &&
		    !S_ISDIR(tree_mode((struct node){ AT_FDCWD, entry->path })))
			add_cover(keeper, entry->path, cursor_of(NULL, 0));
	rules_take_view(&keeper->rules, view);
}

bool held_screens(const struct held *held)
{
	return held->keeper.screens;
}

static void unwatch(struct held *held)
{
	if (held->watch)
		event_free(take_pointer(&held->watch));
}

static void watch(struct held *held, int fd, event_callback_fn callback)
{
	unwatch(held);
	held->watch =
		mem_check(event_new(task_event_base(held->task), fd, EV_READ, callback, held));
	event_add(held->watch, NULL);
}

static bool has_event(int fd, short event)
{
	struct pollfd polled = { fd, POLLIN };

	return poll(&polled, 1, 0) > 0 && polled.revents & event;
}

static void on_keeper_ends(evutil_socket_t fd, short what, void *context)
{
	struct held *held = context;

	if (!has_event(held->keeper.listener, POLLHUP))
		task_stop(held->task, TASK_FAILURE);
}

static void start_keeper(struct held *held)
{
	int ends[2] = { -1, -1 };
	pid_t child = pipe2(ends, O_CLOEXEC) < 0 ? -1 : fork();

	if (child == 0)
		keeper_main(&held->keeper, ends[1]);
	cleanup_close(&ends[1]);
	held->report = ends[0];
	if (child < 0) {
		error_format_errno(&held->fault, "cannot start the keeper of the sandbox's files");
		task_stop(held->task, TASK_FAILURE);
		return;
	}
	held->child = child;
	strings_free(&held->keeper.notes);
	watch(held, held->report, on_keeper_ends);
}

/* A signal may have withdrawn the call by now. This watch fires only once, so that still counts. */
static void on_first_call(evutil_socket_t fd, short what, void *context)
{
	if (!has_event(fd, POLLHUP))
		start_keeper(context);
}

void held_watch(struct held *held, struct task *task, int stub)
{
	struct keeper *keeper = &held->keeper;
	char byte;

	held->task = task;
	keeper->stub = stub;
	packet_receive(stub, &byte, sizeof(byte), &keeper->listener, MSG_DONTWAIT);
	packet_receive(stub, &byte, sizeof(byte), &keeper->inside, MSG_DONTWAIT);
	if (keeper->cover_count)
		start_keeper(held);
	else
		watch(held, keeper->listener, on_first_call);
}

void held_hurry(struct held *held)
{
	if (held->watch && !held->child && !has_event(held->keeper.listener, POLLHUP))
		start_keeper(held);
}

static int await_keeper(struct held *held, struct strings *lines)
{
	auto_buffer struct buffer report = { 0 };
	struct cursor rest, note;
	int status = 0;

	if (file_read_fd(held->report, "the keeper's report", REPORT_MAX, &report, &held->fault) <
	    0)
		kill(held->child, SIGKILL);
	TEMP_FAILURE_RETRY(waitpid(held->child, &status, 0));
	held->child = 0;
	if (status)
		error_format(&held->fault, "the keeper of the sandbox's files died");
	for (rest = buffer_view(&report); cursor_until(&rest, '\0', &note);)
		if (status && !rest.size)
			error_format(&held->fault, "%s", (const char *)note.data);
		else
			strings_add(lines, (const char *)note.data);
	return status;
}

void held_end(struct held *held, struct strings *lines, struct error *fault)
{
	struct keeper *keeper = &held->keeper;
	bool kept = held->child, stored = kept || keeper->store.fd >= 0;

	unwatch(held);
	/* This takes the sandbox's mounts down, which need not hold up the end of the log. */
	file_close_apart(take_fd(&keeper->inside));
	strings_add_all(lines, &keeper->notes);
	strings_free(&keeper->notes);
	if (!kept)
		store_tidy(&keeper->store);
	cleanup_close(&keeper->store.fd);
	if (kept && await_keeper(held, lines) != 0 && keeper->store.path)
		store_recover(keeper->store.path);
	if (take_pointer(&held->task) && keeper->store.path)
		summary_recall_earlier(keeper->store.path, keeper->working_folder, lines);
	if (stored && keeper->store.path)
		summary_name_changes(keeper->store.path, keeper->working_folder, lines);
	*fault = held->fault;
}

void held_free(struct held *held)
{
	auto_with(strings_free) struct strings lines = { 0 };
	struct keeper *keeper;
	struct error ignored;

	if (!held)
		return;
	keeper = &held->keeper;
	held_end(held, &lines, &ignored);
	rules_free(&keeper->rules);
	store_free(&keeper->store);
	strings_free(&keeper->paths);
	strings_free(&keeper->lists);
	strings_free(&keeper->overlays);
	for (size_t i = 0; i < keeper->cover_count; i++) {
		free(keeper->covers[i].path);
		buffer_free(&keeper->covers[i].content);
	}
	free(keeper->covers);
	free(keeper->working_folder);
	free(keeper->task);
	cleanup_close(&keeper->listener);
	cleanup_close(&keeper->stub);
	cleanup_close(&held->report);
	free(held);
}
