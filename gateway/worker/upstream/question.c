#include "gateway/worker/upstream/question.h"

#include <sys/param.h>

#include "base/units.h"
#include "gateway/http/request.h"
#include "gateway/shared/log/request_record.h"
#include "gateway/worker/upstream/pending_denial.h"

struct question {
	TAILQ_ENTRY(question) link;
	struct proxy *proxy;
	struct destination to;
	uint64_t id; /* that of its first flow */
	uint64_t opened_ms, attempts;
	struct record facts;
	struct event *timer; /* until it is shown, and then until it times out */
	bool shown;
	struct flow **held;
	size_t held_count;
};

struct questions {
	struct questions_plan plan;
	TAILQ_HEAD(, question) list;
	size_t count, held_count;
	struct event *expiry; /* of the next approval to run out */
	bool told;
};

static void arm(struct event *timer, uint64_t due_ms)
{
	uint64_t ms = due_ms - MIN(due_ms, units_now_ms());

	event_add(timer, units_timeval(ms));
}

static void tell_change(struct proxy *proxy)
{
	struct questions *questions = proxy->asked;

	if (!questions->told && !proxy->cut) {
		questions->told = true;
		questions->plan.changed(questions->plan.context);
	}
}

static struct question *find(const struct proxy *proxy, const struct destination *to)
{
	struct question *question;

	TAILQ_FOREACH(question, &proxy->asked->list, link)
		if (question->to.port == to->port && destination_same_host(&question->to, to))
			break;
	return question;
}

static uint64_t deadline_of(const struct question *question)
{
	return question->opened_ms + question->proxy->asked->plan.timeout_ms;
}

static void show(struct question *question)
{
	if (question->shown)
		return;
	question->shown = true;
	log_add(question->proxy->log, &question->facts);
	log_flush(question->proxy->log);
	arm(question->timer, deadline_of(question));
	tell_change(question->proxy);
}

/* With no `denied`, each flow is judged anew. A flow's owner may free it, or open another. */
static void settle(struct question *question, const char *denied, bool once)
{
	struct proxy *proxy = question->proxy;
	struct denial denial = { denied ? REASON_NOT_APPROVED : REASON_NONE, .detail = denied };

	show(question);
	TAILQ_REMOVE(&proxy->asked->list, question, link);
	proxy->asked->count--;
	while (question->held_count) {
		struct flow *flow = question->held[0];

		denial.rule = question_leave(flow).rule;
		flow->once = once;
		flow_resume(flow, denial);
		flow->wake(-1, 0, flow->owner);
	}
	event_free(question->timer);
	record_free(&question->facts);
	free(question->held);
	free(question);
	tell_change(proxy);
}

/* The loop's clock can lag. */
static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct question *question = context;

	if (!question->shown)
		show(question);
	else if (units_now_ms() < deadline_of(question))
		arm(question->timer, deadline_of(question));
	else
		settle(question, "nobody answered in time", false);
}

static void note_asker(struct flow *flow)
{
	const struct process *process = flow_process(flow);

	if (process && !flow->asker)
		flow->asker = memcpy(mem_alloc(sizeof(*process)), process, sizeof(*process));
}

static struct question *open_question(struct flow *flow, const struct verdict *verdict)
{
	struct question *question = mem_alloc(sizeof(*question));
	struct proxy *proxy = flow->proxy;

	*question = (struct question){ .proxy = proxy,
				       .to = *flow->to,
				       .id = flow->id,
				       .opened_ms = units_now_ms(),
				       .facts = { "question", flow->id } };
	record_text(&question->facts, "via", flow->via_proxy ? "proxy" : "transparent");
	record_destination(&question->facts, flow->to);
	record_text(&question->facts, "rule", verdict->rule);
	process_record(&question->facts, flow->asker);
	question->timer = mem_check(evtimer_new(proxy->base, on_timer, question));
	arm(question->timer, question->opened_ms + PENDING_DENIAL_OTHER_MS);
	TAILQ_INSERT_TAIL(&proxy->asked->list, question, link);
	proxy->asked->count++;
	return question;
}

bool question_is_approved(const struct flow *flow)
{
	const struct approval *answer = approvals_find(&flow->proxy->approvals, flow->to);

	if (answer && answer->kind != APPROVAL_ONCE)
		return answer->kind == APPROVAL_GRANTED;
	return flow->once;
}

struct denial question_admit(struct flow *flow, const struct verdict *verdict)
{
	struct proxy *proxy = flow->proxy;
	struct approval *answer = approvals_find(&proxy->approvals, flow->to);
	struct question *question = find(proxy, flow->to);

	if (answer && answer->kind == APPROVAL_ONCE) {
		answer->until_ms = 0;
		flow->once = true;
	}
	if (question_is_approved(flow))
		return (struct denial){ REASON_NONE };
	if (answer || proxy->cut)
		return (struct denial){ REASON_NOT_APPROVED, verdict->rule,
					.detail =
						answer ? "it was refused" : "the task has ended" };
	if (proxy->asked->held_count == QUESTIONS_HELD_MAX ||
	    (!question && proxy->asked->count == QUESTIONS_MAX))
		return denial_at_limit("questions");
	note_asker(flow);
	if (!question)
		question = open_question(flow, verdict);
	question->held =
		mem_resize(question->held, question->held_count + 1, sizeof(struct flow *));
	question->held[question->held_count++] = flow;
	question->attempts++;
	proxy->asked->held_count++;
	flow->question = question;
	return (struct denial){ REASON_NONE };
}

void question_show(struct flow *flow, struct cursor sent)
{
	struct question *question = flow->question;
	struct http_request request;

	if (question->id != flow->id)
		return;
	if (!question->shown && sent.size && http_parse_request_line(sent, &request)) {
		record_bytes(&question->facts, "method", request.method);
		request_record_target(&question->facts, &request, flow->to);
	}
	show(question);
}

struct denial question_leave(struct flow *flow)
{
	struct question *question = take_pointer(&flow->question);
	struct proxy *proxy = flow->proxy;
	size_t at = 0;

	show(question);
	while (question->held[at] != flow)
		at++;
	memmove(&question->held[at], &question->held[at + 1],
		(--question->held_count - at) * sizeof(struct flow *));
	proxy->asked->held_count--;
	return (struct denial){ REASON_NOT_APPROVED,
				judge_destination(&proxy->judge, flow->to, &proxy->own).rule,
				.detail = proxy->cut ? "the task has ended" : "the client left" };
}

void questions_review(struct proxy *proxy)
{
	for (struct question *question = TAILQ_FIRST(&proxy->asked->list), *next; question;
	     question = next) {
		next = TAILQ_NEXT(question, link);
		if (proxy->cut ||
		    !judge_destination(&proxy->judge, &question->to, &proxy->own).asks)
			settle(question, NULL, false);
	}
}

/* The timer is set first, so an approval that runs out in between is not missed. */
static void on_expiry(evutil_socket_t fd, short what, void *context)
{
	struct proxy *proxy = context;
	uint64_t now = units_now_ms(), next = APPROVAL_FOREVER;

	for (size_t i = 0; i < proxy->approvals.count; i++)
		if (proxy->approvals.items[i].until_ms > now)
			next = MIN(next, proxy->approvals.items[i].until_ms);
	if (next != APPROVAL_FOREVER)
		arm(proxy->asked->expiry, next);
	proxy->asked->plan.judge_again(proxy);
}

static void describe_answer(struct proxy *proxy, const struct approval_order *order,
			    const struct question *question, struct record *record)
{
	const struct approval *answer = &order->approval;
	struct timespec until;

	record_text(record, "decision", answer->kind == APPROVAL_REFUSED ? "refused" : "approved");
	record_destination(record, &answer->to);
	record_text(record, "by", order->by);
	record_text(record, "why", order->why[0] ? order->why : NULL);
	record_flag(record, "once", answer->kind == APPROVAL_ONCE);
	if (answer->until_ms != APPROVAL_FOREVER && answer->kind != APPROVAL_ONCE) {
		uint64_t ms = answer->until_ms - MIN(answer->until_ms, units_now_ms());

		clock_gettime(CLOCK_REALTIME, &until);
		ms += (uint64_t)until.tv_nsec / 1000000;
		until = (struct timespec){ until.tv_sec + (time_t)(ms / 1000),
					   (long)(ms % 1000 * 1000000) };
		log_stamp(proxy->log, record, "until", &until);
	}
	record_number(record, "waiting", question ? question->held_count : 0);
}

bool questions_answer(struct proxy *proxy, const struct approval_order *order,
		      struct record *outcome)
{
	struct question *question = find(proxy, &order->approval.to);
	auto_record struct record record = { "approval", question ? question->id : 0 };

	if (question)
		show(question);
	/* Earlier denials belong before this record. */
	coalescer_flush(proxy->coalescer);
	describe_answer(proxy, order, question, &record);
	if (proxy->cut || !log_add(proxy->log, &record) || !log_commit(proxy->log))
		return false;
	record_members(outcome, &record);
	approvals_put(&proxy->approvals, &order->approval);
	if (question)
		settle(question, NULL, order->approval.kind == APPROVAL_ONCE);
	on_expiry(-1, 0, proxy);
	log_flush(proxy->log);
	return true;
}

void questions_describe(struct proxy *proxy, struct record *record)
{
	uint64_t now = units_now_ms();
	const struct question *question;

	proxy->asked->told = false;
	record_begin_array(record, "questions");
	TAILQ_FOREACH(question, &proxy->asked->list, link) {
		auto_record struct record item = { 0 };

		if (!question->shown)
			continue;
		record_number(&item, "flow", question->id);
		record_text(&item, "target", destination_format(&question->to).text);
		record_members(&item, &question->facts);
		record_number(&item, "waiting", question->held_count);
		record_number(&item, "attempts", question->attempts);
		record_number(&item, "left_ms",
			      deadline_of(question) - MIN(deadline_of(question), now));
		record_item_object(record, &item);
	}
	record_end_array(record);
}

void questions_init(struct proxy *proxy, const struct questions_plan *plan)
{
	proxy->asked = mem_alloc(sizeof(*proxy->asked));
	proxy->asked->plan = *plan;
	proxy->asked->expiry = mem_check(evtimer_new(proxy->base, on_expiry, proxy));
	TAILQ_INIT(&proxy->asked->list);
}
