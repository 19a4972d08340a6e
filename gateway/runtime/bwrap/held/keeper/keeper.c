#include "gateway/runtime/bwrap/held/keeper/keeper.h"

#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/held/keeper/calls.h"
#include "gateway/runtime/bwrap/held/keeper/copies.h"
#include "gateway/runtime/bwrap/held/keeper/covers.h"
#include "gateway/runtime/bwrap/held/keeper/graft.h"
#include "gateway/runtime/bwrap/held/keeper/rights.h"
#include "gateway/runtime/bwrap/held/keeper/screen.h"
#include "gateway/runtime/bwrap/held/store/changes.h"

#define NOTES_MAX 16
#define NAMED_MAX 8

/* From Linux 6.6: the caller and the keeper take turns on one processor. */
#ifndef SECCOMP_IOCTL_NOTIF_SET_FLAGS
#define SECCOMP_IOCTL_NOTIF_SET_FLAGS SECCOMP_IOW(4, __u64)
#define SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP 1UL
#endif

char *held_join_names(const struct strings *names)
{
	auto_buffer struct buffer line = { 0 };

	for (size_t i = 0; i < names->count && i < NAMED_MAX; i++)
		buffer_printf(&line, "%s%.200s", i ? ", " : "", names->items[i]);
	return mem_printf("%s%s", buffer_text(&line), names->count > NAMED_MAX ? " and more" : "");
}

bool held_take_texts(struct cursor *rest, const char **texts, size_t count)
{
	struct cursor text;

	for (size_t i = 0; i < count; i++) {
		if (!cursor_until(rest, '\0', &text))
			return false;
		texts[i] = (const char *)text.data;
	}
	return true;
}

void keeper_note(struct keeper *keeper, const char *format, ...)
{
	struct error note;
	va_list arguments;
	int saved = errno;

	va_start(arguments, format);
	vsnprintf(note.text, sizeof(note.text), format, arguments);
	va_end(arguments);
	if ((keeper->notes.count < NOTES_MAX || held_is_warning(note.text)) &&
	    !strings_have(&keeper->notes, note.text))
		strings_add(&keeper->notes, note.text);
	errno = saved;
}

void keeper_leave(const struct keeper *keeper, int status)
{
	for (size_t i = 0; i < keeper->notes.count; i++) {
		const char *note = keeper->notes.items[i];

		if (file_write_all(keeper->report, cursor_of(note, strlen(note) + 1)) < 0)
			break;
	}
	_exit(status);
}

void keeper_fail(struct keeper *keeper, const char *format, ...)
{
	const char *cause = strerror(errno);
	struct error what;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(what.text, sizeof(what.text), format, arguments);
	va_end(arguments);
	strings_take(&keeper->notes, mem_printf("%s: %s", what.text, cause));
	keeper_leave(keeper, EXIT_FAILURE);
}

/* It outlives a killed monitor, but stays in its session, whose terminal the workload may open. */
static int detach(struct keeper *keeper)
{
	int keep[] = { keeper->listener, keeper->stub, keeper->inside, keeper->store.fd,
		       keeper->report };
	int null = open("/dev/null", O_RDWR);
	sigset_t signals;

	if ((fcntl(STDIN_FILENO, F_GETFL) & O_ACCMODE) == O_RDONLY)
		statx(STDIN_FILENO, "", AT_EMPTY_PATH, STATX_TYPE | STATX_INO | STATX_MNT_ID,
		      &keeper->input);
	if (dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0 || setpgid(0, 0) < 0)
		return -1;
	prctl(PR_SET_NAME, "keeper");
	file_close_others(keep, ARRAY_SIZE(keep));
	file_raise_limit();
	signal(SIGCHLD, SIG_DFL);
	sigfillset(&signals);
	sigprocmask(SIG_SETMASK, &signals, NULL);
	sigemptyset(&signals);
	sigaddset(&signals, GRAFT_SIGNAL);
	sigaddset(&signals, SIGIO);
	return signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
}

/* No call of the workload's has been served yet, so the links that this finds are the host's. */
static void complete_rules(struct keeper *keeper)
{
	struct rules *rules = &keeper->rules;

	names_add_built_in(&rules->names);
	for (size_t i = 0; i < keeper->lists.count; i++)
		rules_add_trail(rules, keeper->lists.items[i], HELD_REFUSED);
	for (size_t i = 0; i < keeper->paths.count; i++)
		rules_add_trail(rules, keeper->paths.items[i], HELD_PRIVATE);
	for (size_t i = 0; i < keeper->paths.count; i++) {
		auto_free char *real = realpath(keeper->paths.items[i], NULL);

		if (real)
			rules_survey(rules, real);
	}
	for (size_t i = 0; i < rules->ground.count; i++)
		rules_survey(rules, rules->ground.entries[i].path);
	rules_survey(rules, keeper->working_folder);
}

/* SIGIO says that some were lost. */
static void take_news(struct keeper *keeper, int signals)
{
	struct signalfd_siginfo news[64];
	ssize_t size = read(signals, news, sizeof(news));

	for (ssize_t i = 0; i < size / (ssize_t)sizeof(*news); i++) {
		int watched = news[i].ssi_signo == SIGIO ? -1 : news[i].ssi_fd;

		covers_renew(keeper, watched);
		copies_renew(keeper, watched);
	}
	keeper->undo.has_news = true;
}

static int sooner(int first_ms, int second_ms)
{
	return first_ms < 0 || (second_ms >= 0 && second_ms < first_ms) ? second_ms : first_ms;
}

/* Returns a timeout for poll(). */
static int do_timed_work(struct keeper *keeper)
{
	int resume_ms = calls_resume(keeper), search_ms = covers_search(keeper);
	int undo_ms = undo_resume(keeper);

	return sooner(sooner(resume_ms, search_ms), sooner(undo_ms, copies_resume(keeper)));
}

/* A workload that only reads needs no rules. */
static void serve(struct keeper *keeper, int signals)
{
	struct pollfd watched[] = { { signals, POLLIN }, { keeper->listener, POLLIN } };
	bool has_rules = false;

	ioctl(keeper->listener, SECCOMP_IOCTL_NOTIF_SET_FLAGS, SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP);
	while (poll(watched, ARRAY_SIZE(watched), do_timed_work(keeper)) < 0 ||
	       !(watched[1].revents & POLLHUP)) {
		if (watched[0].revents)
			take_news(keeper, signals);
		if (!(watched[1].revents & POLLIN))
			continue;
		if (!has_rules)
			complete_rules(keeper);
		has_rules = true;
		calls_serve(keeper);
	}
}

static int apply_now(void *keeper, const struct change *change)
{
	struct error err;

	if (change_apply(change, false, &err) < 0)
		keeper_note(keeper, "%s stays held: %s", change->path, err.text);
	else
		change_drop(change);
	return 0;
}

static int offer(void *context, const struct record *record)
{
	struct keeper *keeper = context;
	const struct held_hooks *hooks = &keeper->rules.hooks;
	auto_free char *before = path_join(record->location, STORE_BEFORE);
	auto_free char *after = path_join(record->location, STORE_AFTER);

	if (!rules_govern(&keeper->rules, record->path) || !changes_differ(record) ||
	    !hooks->settle(hooks->context, &(struct held_change){ record->path, before, after }))
		return 0;
	return changes_each(record, apply_now, keeper);
}

/* A folder is judged once for the paths in it that come in a row. */
bool keeper_is_held(void *context, const char *path, mode_t type)
{
	struct keeper *keeper = context;
	struct rules *rules = &keeper->rules;
	auto_free char *folder = path_parent(path);

	if (!keeper->last_folder || strcmp(keeper->last_folder, folder) != 0) {
		rules_survey(rules, folder);
		keeper->last_is_live = rules_judge(rules, folder, S_IFDIR).verdict < HELD_PRIVATE;
		free(keeper->last_folder);
		keeper->last_folder = take_pointer(&folder);
	}
	return (keeper->last_is_live ? rules_judge_last : rules_judge)(rules, path, type).verdict >=
	       HELD_PRIVATE;
}

char *keeper_find_record(void *context, const char *path)
{
	const struct keeper *keeper = context;
	unsigned int number = undo_find_record(keeper, path);

	for (size_t i = 0; i < keeper->copy_count; i++) {
		const struct copy *copy = keeper->copy_list[i];
		auto_free char *before = NULL, *after = NULL;

		if (!path_within(path, copy->path))
			continue;
		before = mem_printf(STORE_BEFORE "%s", path + strlen(copy->path));
		after = mem_printf(STORE_AFTER "%s", path + strlen(copy->path));
		if (!tree_same((struct node){ copy->record, before },
			       (struct node){ copy->record, after }))
			number = copy->number;
	}
	return number ? mem_printf("%s/" STORE_RECORD, keeper->store.path, number) : NULL;
}

static void settle(struct keeper *keeper, mode_t mask)
{
	const struct held_hooks *hooks = &keeper->rules.hooks;

	keeper->cover_count = 0;
	copies_leave_placeholders(keeper);
	rights_become_monitor(keeper);
	undo_finish(keeper);
	umask(mask);
	if (hooks->settle && keeper->store.fd >= 0)
		store_each(&keeper->store, offer, keeper);
	copies_lift_veils(keeper);
	if (hooks->finish)
		hooks->finish(hooks->context,
			      &(struct held_outcome){ keeper_is_held, keeper_find_record, keeper },
			      &keeper->notes);
	store_tidy(&keeper->store);
	while (wait(NULL) > 0)
		continue;
}

void keeper_main(struct keeper *keeper, int report)
{
	mode_t mask = umask(077);
	int signals;

	keeper->report = report;
	keeper->last_status = -1;
	keeper->copy_list = mem_resize(NULL, COPIES_MAX, sizeof(struct copy *));
	signals = detach(keeper);
	if (signals < 0 || rights_init(keeper) < 0)
		keeper_fail(keeper, "cannot enter the sandbox to keep its files");
	covers_renew(keeper, -1);
	screen_start(keeper);
	serve(keeper, signals);
	settle(keeper, mask);
	keeper_leave(keeper, EXIT_SUCCESS);
}
