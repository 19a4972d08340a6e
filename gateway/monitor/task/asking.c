#include "gateway/monitor/task/asking.h"

#include <poll.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/monitor/host_program.h"
#include "gateway/monitor/task/monitor.h"
#include "gateway/monitor/task/questions.h"
#include "gateway/shared/approvals.h"
#include "policy/expiry.h"

/* An attempt that is let go must still look its name up, and dial. */
#define GRACE_MS 60000

/* The run of --ask-command for one question. It keeps its place for as long as that waits. */
struct consultation {
	struct task *task;
	json_t *question; /* NULL if the place is free */
	struct host_run *run;
};

struct asking {
	struct approvals approvals; /* as the dialler has them */
	json_t *questions; /* vetted */
	struct strings policy_files; /* those of the start, which the workload cannot change */
	struct host_program *program;
	bool has_terminal; /* on which to say what waits, since no program is told */
	struct event *changed;
	struct consultation consultations[QUESTIONS_MAX];
};

static void copy_text(char to[APPROVAL_TEXT_MAX + 1], const char *text)
{
	snprintf(to, APPROVAL_TEXT_MAX + 1, "%s", text ? text : "");
}

/* The dialler hears first, so that it is ready for the attempts that the worker then lets go. */
static json_t *give(struct task *task, const struct approval_order *order, struct error *err)
{
	struct approval_order wider = { order->approval };

	if (wider.approval.kind == APPROVAL_ONCE)
		wider.approval.until_ms += GRACE_MS;
	if (!approvals_put(&task->asking->approvals, &wider.approval)) {
		error_set(err, "a task keeps up to %d answers; reload it with rules for more",
			  APPROVALS_MAX);
		return NULL;
	}
	if (supervise_dialler_ask(task->dialler, MESSAGE_APPROVAL, cursor_of(&wider, sizeof(wider)),
				  err) < 0)
		return NULL;
	return monitor_ask_json(task, MESSAGE_APPROVAL, cursor_of(order, sizeof(*order)), err);
}

static bool is_same(const json_t *a, const json_t *b)
{
	return a && b && json_get_integer(a, "flow") == json_get_integer(b, "flow") &&
	       json_equal(json_object_get(a, "target"), json_object_get(b, "target"));
}

/* The terminal may be raw, or stopped. A target is canonical, so it holds nothing to escape. */
static void announce(const struct task *task, const json_t *known)
{
	const json_t *question;
	size_t i;

	json_array_foreach(task->asking->questions, i, question) {
		const char *target = json_get_text(question, "target");

		if (!is_same(question, questions_find(known, target)) &&
		    poll(&(struct pollfd){ STDERR_FILENO, POLLOUT }, 1, 0) > 0)
			dprintf(STDERR_FILENO,
				"outgate: %s waits; answer with `outgate watch`, or `outgate approve "
				"%s %s`\r\n",
				target, task->plan.name, target);
	}
}

/* Returns the worker's reply, and keeps its questions. */
static json_t *fetch(struct task *task, struct error *err)
{
	json_t *reply = monitor_ask_json(task, MESSAGE_QUESTIONS, cursor_of(NULL, 0), err);
	const json_t *claims = json_object_get(reply, "questions");
	auto_json json_t *known = task->asking->questions;

	task->asking->questions = mem_check(json_array());
	for (size_t i = 0; i < json_array_size(claims) && i < QUESTIONS_MAX; i++)
		json_array_append_new(task->asking->questions,
				      questions_vet(&task->plan, json_array_get(claims, i), known));
	if (task->asking->has_terminal)
		announce(task, known);
	return reply;
}

static bool still_waits(const struct asking *asking, const json_t *question)
{
	return is_same(question,
		       questions_find(asking->questions, json_get_text(question, "target")));
}

static void end_consultation(struct consultation *consultation)
{
	host_program_cancel(take_pointer(&consultation->run));
	json_decref(take_pointer(&consultation->question));
}

static void review(struct task *task);

/* Only an exit status is an answer to remember. After a crash, a person may still answer. */
static void on_consulted(void *context, const struct host_result *result)
{
	struct consultation *consultation = context;
	struct task *task = consultation->task;
	auto_json json_t *question = json_incref(consultation->question);
	auto_free char *line = mem_strndup(result->output, strcspn(result->output, "\r\n"));
	struct approval_order order = { { .kind = result->status ? APPROVAL_REFUSED
								 : APPROVAL_GRANTED,
					  .until_ms = APPROVAL_FOREVER },
					"--ask-command" };
	struct error unheard;

	consultation->run = NULL;
	review(task);
	if (result->status < 0 || task->cause != TASK_RUNNING ||
	    !still_waits(task->asking, question) ||
	    !destination_parse(cursor_of_text(json_get_text(question, "target")), 0,
			       &order.approval.to))
		return;
	copy_text(order.why, *line || !result->status ? line : result->failure);
	json_decref(give(task, &order, &unheard));
}

static void consult(struct task *task, json_t *question)
{
	struct asking *asking = task->asking;
	struct consultation *place = NULL;
	auto_buffer struct buffer input = { 0 };

	for (size_t i = 0; i < QUESTIONS_MAX; i++) {
		if (is_same(asking->consultations[i].question, question))
			return;
		if (!asking->consultations[i].question)
			place = &asking->consultations[i];
	}
	if (!place)
		return;
	json_add_printable(&input, question);
	buffer_add_text(&input, "\n");
	*place = (struct consultation){ task, json_incref(question) };
	place->run = host_program_start(asking->program, task->base, buffer_view(&input),
					task->plan.options->ask_timeout_ms, on_consulted, place);
}

/* Leaves one run for each question that waits. */
static void match_runs(struct task *task)
{
	struct asking *asking = task->asking;

	for (size_t i = 0; i < QUESTIONS_MAX; i++)
		if (asking->consultations[i].question &&
		    !still_waits(asking, asking->consultations[i].question))
			end_consultation(&asking->consultations[i]);
	for (size_t i = 0; i < json_array_size(asking->questions); i++)
		consult(task, json_array_get(asking->questions, i));
}

static void review(struct task *task)
{
	struct error unheard;

	if (task->cause != TASK_RUNNING)
		return;
	json_decref(fetch(task, &unheard));
	if (task->asking->program)
		match_runs(task);
}

static void on_changed(evutil_socket_t fd, short what, void *context)
{
	review(context);
}

void asking_on_change(void *context)
{
	struct task *task = context;
	struct asking *asking = task->asking;

	if ((!asking->program && !asking->has_terminal) || !task->base)
		return;
	if (!asking->changed)
		asking->changed = mem_check(evtimer_new(task->base, on_changed, task));
	evtimer_add(asking->changed, &(struct timeval){ 0 });
}

static int vet_save_path(const struct task *task, const char *path, json_t *reply,
			 struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	const struct strings *own = &task->asking->policy_files;
	const char *holder;

	path_trace(path, &trail);
	if (trail.cut_short)
		return error_set(err, "--save: there is no folder %s", trail.end);
	holder = path_trail_holder(&trail, &task->plan.options->writable);
	if (holder && !strings_have(own, trail.end))
		return error_set(err,
				 "--save: the sandbox could change %s, since it can write %s; name "
				 "a policy file of the task's, or one that lies elsewhere",
				 path, holder);
	return json_object_set_new(reply, "save", json_of_text(trail.end));
}

json_t *asking_pending(struct task *task, const json_t *request, struct error *err)
{
	const char *save = json_get_text(request, "save");
	auto_json json_t *live = fetch(task, err), *reply = NULL;

	if (!live)
		return NULL;
	reply = json_is_true(json_object_get(request, "detail")) ? task_status(task, err)
								 : task_describe(task);
	if (!reply || (save && vet_save_path(task, save, reply, err) < 0))
		return NULL;
	json_object_set(reply, "totals", json_object_get(live, "totals"));
	json_object_set(reply, "open_count", json_object_get(live, "open_count"));
	json_object_set(reply, "questions", task->asking->questions);
	return take_pointer(&reply);
}

static int read_order(const struct task *task, const json_t *request, struct approval_order *order,
		      struct error *err)
{
	const char *target = json_get_text(request, "target"),
		   *id = json_get_text(request, "task_id");
	uint64_t span = (uint64_t)json_get_integer(request, "for_ms");
	struct approval *answer = &order->approval;

	if (task->cause != TASK_RUNNING)
		return error_set(err, "the task is ending");
	/* For one who answers what was on a screen: a later task may have taken the name. */
	if (id && strcmp(id, task->plan.id) != 0)
		return error_set(err, "the task that asked has ended");
	if (!target || !destination_parse(cursor_of_text(target), 0, &answer->to) ||
	    !answer->to.port)
		return error_set(err, "the request names no host and port");
	if (strcmp(json_get_text(request, "command"), "refuse") == 0) {
		answer->kind = APPROVAL_REFUSED;
	} else if (json_is_true(json_object_get(request, "once"))) {
		answer->kind = APPROVAL_ONCE;
		span = task->plan.options->ask_timeout_ms;
	}
	answer->until_ms = span ? units_now_ms() + span : APPROVAL_FOREVER;
	copy_text(order->by, json_get_text(request, "by"));
	copy_text(order->why, json_get_text(request, "why"));
	return 0;
}

/* For what needs no answer: a note if the policy agrees with the one given, and else an error. */
static json_t *explain_needless(const struct approval *answer, const struct verdict *verdict,
				struct error *err)
{
	struct destination_text target = destination_format(&answer->to);

	if ((answer->kind == APPROVAL_REFUSED) == (verdict->reason != REASON_NONE))
		return json_pack("{so}", "note",
				 json_sprintf("%s is already %s", target.text,
					      verdict->reason ? "denied" : "allowed"));
	if (verdict->reason)
		error_set(
			err,
			"no approval can open %s: %s (%s%s%s); the task asks only about public "
			"hosts that --ask or an `ask` statement covers, and no deny or ceiling closes",
			target.text, reason_name(verdict->reason), reason_meaning(verdict->reason),
			verdict->rule ? ", at " : "", verdict->rule ? verdict->rule : "");
	else
		error_set(err, "%s is allowed without asking; reload the task to close it",
			  target.text);
	return NULL;
}

/* A saved rule is more specific than any other, so it would shed their conditions. */
static bool has_conditions(struct policy *policy, const struct destination *to)
{
	struct verdict verdict = judge_destination(
		&(struct judge){ policy, .ask = true, .as_approved = true }, to, NULL);

	return verdict.inspect || verdict.allowance_count;
}

json_t *asking_answer(struct task *task, const json_t *request, struct error *err)
{
	const struct judge *judge = &task->plan.options->judge;
	struct approval_order order = { 0 };
	struct verdict verdict;

	if (read_order(task, request, &order, err) < 0)
		return NULL;
	expiry_catch_up(judge);
	verdict = judge_destination(judge, &order.approval.to, NULL);
	if (!verdict.asks)
		return explain_needless(&order.approval, &verdict, err);
	if (json_is_true(json_object_get(request, "save")) &&
	    has_conditions(judge->policy, &order.approval.to)) {
		error_set(err, "--save: a wider rule inspects or limits this host, which a plain "
			       "rule would undo; approve it without --save, and edit the policy");
		return NULL;
	}
	return give(task, &order, err);
}

/* It will run in "/", and perhaps not for hours. So a program's path is made whole and tried now.
 */
static struct host_program *open_program(const struct task_options *options, struct error *err)
{
	const char *given = options->ask_command;
	auto_free char *first = mem_strndup(given, strcspn(given, " \t"));
	auto_free char *path = NULL;
	auto_buffer struct buffer command = { 0 };

	if (!strchr(first, '/') || strpbrk(first, "~$=\"'`\\;&|<>()*?["))
		return host_program_open(given, options, err);
	if (!(path = file_absolute(first, err)))
		return NULL;
	if (access(path, X_OK) < 0) {
		error_format_errno(err, "cannot run %s", first);
		return NULL;
	}
	text_add_shell_word(&command, path);
	buffer_add_text(&command, given + strlen(first));
	return host_program_open(buffer_text(&command), options, err);
}

int asking_open(struct task *task, const struct task_options *options, struct error *err)
{
	const struct strings *files = policy_files(options->judge.policy);
	struct asking *asking = task->asking = mem_alloc(sizeof(*asking));

	for (size_t i = 0; i < files->count; i++) {
		char *real = realpath(files->items[i], NULL);

		if (real)
			strings_take(&asking->policy_files, real);
	}
	asking->has_terminal = !options->quiet && !options->ask_command && isatty(STDERR_FILENO);
	if (options->ask_command && !(asking->program = open_program(options, err)))
		return error_prefix(err, "--ask-command");
	return 0;
}

void asking_free(struct asking *asking)
{
	if (!asking)
		return;
	for (size_t i = 0; i < QUESTIONS_MAX; i++)
		end_consultation(&asking->consultations[i]);
	host_program_free(asking->program);
	if (asking->changed)
		event_free(asking->changed);
	strings_free(&asking->policy_files);
	json_decref(asking->questions);
	free(asking->approvals.items);
	free(asking);
}
