/* A task's life: see task.h. */
#include "gateway/monitor/task/monitor.h"
#include "gateway/monitor/steering_files.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "base/delayed.h"
#include "gateway/monitor/log/orphaned_log.h"
#include "gateway/monitor/task/asking.h"
#include "gateway/monitor/task/deadline.h"
#include "gateway/monitor/task/sources.h"
#include "gateway/shared/confine.h"
#include "gateway/shared/event_loop.h"
#include "gateway/shared/shared_memory.h"
#include "policy/terms/address_class.h"

static const struct timeval checkpoint_interval = { 10, 0 }, tick_interval = { 1, 0 };

void task_options_free(struct task_options *options)
{
	judge_free(&options->judge);
	strings_free(&options->secrets);
	strings_free(&options->secret_commands);
	strings_free(&options->secret_places);
	strings_free(&options->inspectable);
	strings_free(&options->resolvers);
	strings_free(&options->upstream_cas);
	strings_free(&options->published);
	strings_free(&options->writable);
	json_decref(options->labels);
	json_decref(options->command);
	json_decref(options->container);
	*options = (struct task_options){ 0 };
}

void task_stop(struct task *task, enum task_cause cause)
{
	if (task->cause == TASK_RUNNING)
		task->cause = cause;
	if (task->base)
		event_base_loopbreak(task->base);
}

static void on_stopped(void *context, enum task_cause cause, const char *why)
{
	struct task *task = context;

	if (task->cause == TASK_RUNNING)
		error_set(&task->failure, "%s", why);
	task_stop(task, cause);
}

static void on_dialler_failed(void *context, const char *why)
{
	on_stopped(context, TASK_FAILURE, why);
}

static void on_checkpoint_written(void *context)
{
	struct task *task = context;
	struct error err;

	if (logfile_sync(&task->log, &err) < 0)
		on_stopped(task, TASK_LOG_FULL, err.text);
}

static void on_checkpoint_due(evutil_socket_t fd, short what, void *context)
{
	uint64_t counters[FENCE_REFUSAL_COUNT];
	struct task *task = context;
	struct error err;

	if (fence_read_counters(task->fence, counters, &err) < 0)
		on_stopped(task, TASK_FAILURE, err.text);
	else
		supervise_checkpoint(task->worker, counters);
}

static void on_log_moved(void *context)
{
	struct task *task = context;
	struct error err;

	if (rotation_answer(task->rotation, &err) < 0)
		on_stopped(task, TASK_LOG_FULL, err.text);
}

/* One timer for all that is polled, since waking is most of what an idle task costs. */
static void on_tick(evutil_socket_t fd, short what, void *context)
{
	struct task *task = context;

	host_watch_tick(task->news);
	/* This makes an idle worker come and ask, and shows in the new file whose it is. */
	if (rotation_check(task->rotation, false))
		on_checkpoint_due(-1, 0, task);
	if (publish_is_abandoned(task->publisher) || pod_inbound_is_abandoned(task->inbound))
		task_stop(task, TASK_CONTAINER_GONE);
}

void monitor_reopen_log(struct task *task)
{
	if (rotation_check(task->rotation, true))
		on_checkpoint_due(-1, 0, task);
}

static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	struct task *task = context;
	struct timeval left;

	task_stop(task, plan_deadline(&task->plan, &task->plan.options->judge, &left));
}

void monitor_arm_deadline(struct task *task)
{
	struct timeval left;

	evtimer_del(task->deadline);
	if (plan_deadline(&task->plan, &task->plan.options->judge, &left) != TASK_RUNNING)
		evtimer_add(task->deadline, &left);
}

static void on_link_changed(evutil_socket_t fd, short what, void *context)
{
	struct task *task = context;

	if (fence_link_is_gone(task->fence))
		task_stop(task, TASK_CONTAINER_GONE);
}

struct task *task_new(void)
{
	struct task *task = mem_alloc(sizeof(*task));

	task->entry.fd = task->log.fd = task->trust_files = -1;
	task->started = time(NULL);
	return task;
}

int task_load_worker(struct task *task, struct error *err)
{
	const struct supervisor_events events = { on_stopped, on_checkpoint_written, on_log_moved,
						  task, asking_on_change };

	if (!task->worker && confine_check_kernel(err) == 0)
		task->worker = supervise_start(task->plan.id, &events, err);
	return task->worker ? 0 : -1;
}

int task_open(struct task *task, struct task_options *options, struct error *err)
{
	if (!options->labels)
		options->labels = mem_check(json_object());
	if (task_load_worker(task, err) < 0 || asking_open(task, options, err) < 0 ||
	    plan_make(&task->plan, options, err) < 0 ||
	    publish_open(&task->publisher, options, err) < 0 ||
	    registry_claim(&task->entry, task->plan.name, err) < 0 ||
	    steering_check_log_link(options, err) < 0)
		return -1;
	return logfile_open(&task->log, options->log, task->plan.name, task->plan.id,
			    options->group, err);
}

static int send_plan(struct task *task, int dialler, struct error *err)
{
	auto_close int progress = shared_memory_new(sizeof(*task->progress), err);
	auto_close int tail = -1, answers = -1, ident = -1, hosts = -1;
	bool is_file;

	if (task->plan.options->has_hosts &&
	    (hosts = openat(task->entry.fd, TASK_HOSTS_FILE, O_RDONLY | O_CREAT | O_CLOEXEC,
			    0644)) < 0)
		return error_errno(err, "cannot open the task's hosts file");
	if (progress < 0 || rotation_new(&task->rotation, &task->log, err) < 0 ||
	    !(task->ident = supervise_ident_new(&ident, err)))
		return -1;
	task->progress = shared_memory_map(progress, sizeof(*task->progress));
	is_file = rotation_take_link(task->rotation, &tail, &answers);
	plan_send(&task->plan, task->worker,
		  (int[WORKER_FD_COUNT]){ dialler, ident, task->log.fd, progress,
					  hosts < 0 ? progress : hosts, tail, answers },
		  is_file ? WORKER_FD_COUNT : WORKER_FD_TAIL);
	return 0;
}

/* The key is loaded after the dialler's fork, so the dialler's memory never holds it. */
static int start_worker(struct task *task, struct error *err)
{
	const char *key_path = task->plan.options->sign_key;
	auto_close int uplink = -1;
	EVP_PKEY *key = NULL;

	signal(SIGPIPE, SIG_IGN);
	task->dialler =
		supervise_dialler_start(&task->plan, NULL, &uplink, on_dialler_failed, task, err);
	if (!task->dialler ||
	    publish_fork(task->publisher, &task->plan, on_dialler_failed, task, err) < 0 ||
	    pod_inbound_fork(task, on_dialler_failed, err) < 0 || send_plan(task, uplink, err) < 0)
		return -1;
	plan_forget_secrets(&task->plan);
	task->base = loop_new(err);
	if (!task->base)
		return -1;
	if (key_path && !(key = signature_load_private(key_path, err)))
		return -1;
	supervise_watch(task->worker, task->base, key);
	supervise_dialler_watch(task->dialler, task->base);
	task->news = host_watch_start(task->base, task->worker, task->dialler, &task->plan, err);
	return task->news ? 0 : -1;
}

static int build_fence(struct task *task, struct error *err)
{
	struct fence_plan plan = { .link = task->link, .pool = task->plan.pool };
	auto_free struct fence_steer *steers =
		monitor_steers(&task->plan.options->judge, &plan.steer_count);

	plan.steers = steers;
	plan.dials_sandbox = task->publisher;
	plan.holds_syns = task->link.kind != FENCE_TAP;
	plan.addresses = task->plan.options->pod ? &task->plan.options->pod->addresses : NULL;
	plan.metadata = address_metadata_ranges(&plan.metadata_count);
	return fence_build(task->fence, &plan, err);
}

static void add_events(struct task *task)
{
	task->checkpoint =
		mem_check(event_new(task->base, -1, EV_PERSIST, on_checkpoint_due, task));
	event_add(task->checkpoint, &checkpoint_interval);
	task->tick = mem_check(event_new(task->base, -1, EV_PERSIST, on_tick, task));
	event_add(task->tick, &tick_interval);
	task->deadline = mem_check(evtimer_new(task->base, on_deadline, task));
	monitor_arm_deadline(task);
	if (task->link.kind != FENCE_ATTACH)
		return;
	task->link_changed = mem_check(event_new(task->base, fence_watch_fd(task->fence),
						 EV_READ | EV_PERSIST, on_link_changed, task));
	event_add(task->link_changed, NULL);
}

void task_fill_trust_files(struct task *task, int socket)
{
	task->trust_files = socket;
	if (task_has_ca(task))
		supervise_tell_fds(task->worker, MESSAGE_TRUST_FILES, cursor_of(NULL, 0), &socket,
				   1);
}

void task_note_command(struct task *task)
{
	if (task_has_ca(task))
		supervise_tell(task->worker, MESSAGE_COMMAND_BEGUN, cursor_of(NULL, 0));
}

static int gather_trust(struct task *task, struct error *err)
{
	auto_close int files = take_fd(&task->trust_files);

	if (!task_has_ca(task))
		return 0;
	/* The worker is silent until their sender hangs up, which must not count against it. */
	if (files >= 0) {
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){ files }, 1,
					(int)MIN(deadline_left_ms(task), INT_MAX)));
		return 0;
	}
	/* For the stores that are made of the bundle, while the worker is busy with the CA. */
	if (delayed_load((const char *[]){ "libcrypto.", NULL }, err) < 0)
		return -1;
	return supervise_ask(task->worker, MESSAGE_CERTIFICATE, cursor_of(NULL, 0), &task->ca, err);
}

int task_prepare(struct task *task, const struct fence_link *link, struct error *err)
{
	if (start_worker(task, err) < 0)
		return -1;
	if (task->entry.fd >= 0 && !(task->control = control_open(task, task->entry.fd, err)))
		return -1;
	task->link = *link;
	task->fence = fence_open(link, err);
	return task->fence ? 0 : -1;
}

int task_enclose(struct task *task, struct error *err)
{
	if (build_fence(task, err) < 0 ||
	    supervise_dialler_ask(task->dialler, MESSAGE_START, cursor_of(NULL, 0), err) < 0)
		return -1;
	supervise_ident_start(task->ident, &task->link, task->fence,
			      task->plan.options->command != NULL);
	return 0;
}

/* For a task whose log has begun, but whose workload must not. */
static void end_unserved(struct task *task)
{
	struct error unsaid;

	task_stop(task, TASK_FAILURE);
	task_serve(task, &unsaid);
	json_decref(task_end(task, -1, &unsaid));
}

int task_start(struct task *task, struct error *err)
{
	int sockets[FENCE_SOCKET_COUNT];

	if (gather_trust(task, err) < 0)
		return -1;
	fence_take_sockets(task->fence, sockets);
	if (supervise_hand_over(task->worker, sockets, err) < 0 || publish_start(task, err) < 0 ||
	    pod_inbound_start(task, err) < 0)
		return -1;
	sources_begin(task);
	add_events(task);
	if (secret_sources_watch(task->plan.sources, task->base, task->worker, err) == 0)
		return 0;
	end_unserved(task);
	return -1;
}

/*
 * When the sandbox has gone by itself, its last bytes may still leave. Otherwise all stops now.
 *
 * The worker cuts the network on its own at the deadline. A sandbox may have gone because of that,
 * and been heard of first; the deadline is then the cause.
 */
static int end_network(struct task *task, struct error *err)
{
	enum task_cause overdue = plan_overdue(&task->plan, &task->plan.options->judge);
	int asked;

	if (task_has_left(task->cause) && overdue != TASK_RUNNING)
		task->cause = overdue;
	asked = supervise_ask(task->worker,
			      task_has_left(task->cause) ? MESSAGE_SETTLE : MESSAGE_CUT,
			      cursor_of(NULL, 0), NULL, err);
	supervise_dialler_dismiss(task->dialler);
	return task->cause == TASK_EXIT ? asked : asked | fence_cut(task->fence, err);
}

enum task_cause task_serve(struct task *task, struct error *err)
{
	while (task->cause == TASK_RUNNING)
		if (event_base_dispatch(task->base) != 0)
			on_stopped(task, TASK_FAILURE, "the monitor's event loop failed");
	/* The caller may go on running the loop, while it ends the workload. */
	secret_sources_free(take_pointer(&task->plan.sources));
	pod_inbound_close(task->inbound);
	event_del(task->checkpoint);
	event_del(task->tick);
	event_del(task->deadline);
	if (task->link_changed)
		event_del(task->link_changed);
	if (end_network(task, err) < 0 && !task->failure.text[0]) {
		task->cause = TASK_FAILURE;
		task->failure = *err;
	}
	*err = task->failure;
	return task->cause;
}

json_t *monitor_ask_json(struct task *task, enum message_type type, struct cursor body,
			 struct error *err)
{
	auto_buffer struct buffer reply = { 0 };
	auto_json json_t *parsed = NULL;

	if (supervise_ask(task->worker, type, body, &reply, err) < 0)
		return NULL;
	parsed = json_loads(buffer_text(&reply), 0, NULL);
	if (json_is_object(parsed))
		return take_pointer(&parsed);
	error_set(err, "the worker sent a malformed reply");
	return NULL;
}

/* If the worker died, writes `end` in its place and returns it. Mends the file either way. */
static json_t *end_orphaned_log(struct task *task)
{
	struct log_position position;
	auto_json json_t *end = NULL;
	struct error unsaid;
	bool can_end = supervise_reap_lost(task->worker) && task->progress &&
		       orphaned_log_settle(&task->log, task->progress, &position);

	if (rotation_finish(task->rotation, &unsaid) < 0 || !can_end)
		return NULL;
	end = orphaned_log_end(&task->log, task->plan.name, task->progress, &position,
			       supervise_key(task->worker));
	return logfile_sync(&task->log, &unsaid) < 0 ? NULL : take_pointer(&end);
}

/* The name and the log are free again before anyone who waits hears of the end. */
static void dismantle(struct task *task, json_t *end, const char *failure)
{
	asking_free(take_pointer(&task->asking));
	secret_sources_free(take_pointer(&task->plan.sources));
	host_watch_free(take_pointer(&task->news));
	supervise_free(take_pointer(&task->worker));
	supervise_dialler_free(take_pointer(&task->dialler));
	supervise_ident_free(take_pointer(&task->ident));
	publish_free(take_pointer(&task->publisher));
	pod_inbound_free(take_pointer(&task->inbound));
	registry_release(&task->entry);
	rotation_free(take_pointer(&task->rotation));
	logfile_release(&task->log);
	control_close(take_pointer(&task->control), end, failure);
}

json_t *task_end(struct task *task, int exit_status, struct error *err)
{
	struct message_end end = { .cause = task->cause == TASK_RUNNING ? TASK_FAILURE
									: (int)task->cause,
				   .exit_status = exit_status };
	auto_json json_t *our_end = NULL;
	json_t *outcome;

	if (fence_read_counters(task->fence, end.counters, err) < 0)
		end.cause = TASK_FAILURE;
	rotation_check(task->rotation, false);
	outcome = monitor_ask_json(task, MESSAGE_END, cursor_of(&end, sizeof(end)), err);
	/* Its exit can pass while the log goes to the disk. */
	supervise_ident_dismiss(task->ident);
	if (!outcome)
		our_end = end_orphaned_log(task);
	else if (rotation_finish(task->rotation, err) < 0 || logfile_sync(&task->log, err) < 0)
		json_decref(take_pointer(&outcome));
	dismantle(task, outcome ? json_object_get(outcome, "end") : our_end,
		  outcome ? "the task has ended" : err->text);
	return outcome;
}

void task_free(struct task *task)
{
	if (!task)
		return;
	if (task->fence)
		json_decref(end_orphaned_log(task));
	dismantle(task, NULL, "the task could not start");
	for (struct event **event = (struct event *[]){ task->checkpoint, task->tick,
							task->deadline, task->link_changed, NULL };
	     *event; event++)
		event_free(*event);
	if (task->base)
		event_base_free(task->base);
	fence_free(task->fence);
	if (task->progress)
		munmap(task->progress, sizeof(*task->progress));
	logfile_free(&task->log);
	cleanup_close(&task->trust_files);
	buffer_free(&task->ca);
	json_decref(task->sources);
	plan_free(&task->plan);
	free(task);
}
