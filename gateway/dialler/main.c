#include "gateway/shared/dialler_plan.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>

#include "base/file.h"
#include "base/units.h"
#include "gateway/dialler/dialler.h"
#include "gateway/shared/confine.h"
#include "gateway/shared/event_loop.h"
#include "gateway/shared/footprint.h"
#include "gateway/shared/host_news.h"
#include "gateway/shared/policy_statements.h"
#include "netns/namespace.h"

static struct {
	struct dialler dialler;
	struct judge judge, next; /* they differ in the policy alone */
	int channel;
} self;

static _Noreturn void fail(const char *why)
{
	_exit(channel_send(self.channel, MESSAGE_REFUSAL, cursor_of_text(why)) < 0 ? 2 : 1);
}

static void reply(void)
{
	if (channel_send(self.channel, MESSAGE_REPLY, cursor_of(NULL, 0)) < 0)
		_exit(1);
}

static void begin_reload(const struct message *message)
{
	struct error err;

	self.next = self.judge;
	if (statements_load_order(buffer_view(&message->body), &self.next, NULL, &err) < 0)
		fail(err.text);
	self.dialler.next_reach = reach_new(&self.next);
	reply();
}

static void end_reload(const struct message *message)
{
	struct dialler *dialler = &self.dialler;
	bool taken;

	if (!message_read(message, &taken, sizeof(taken)))
		abort();
	judge_free_unshared(taken ? &self.judge : &self.next, taken ? &self.next : &self.judge);
	free(taken ? dialler->reach : dialler->next_reach);
	if (taken) {
		self.judge = self.next;
		dialler->reach = dialler->next_reach;
	}
	dialler->next_reach = NULL;
	reply();
}

static void take_approval(const struct message *message)
{
	struct approval_order order;

	if (!message_read(message, &order, sizeof(order)))
		abort();
	approvals_put(&self.dialler.approvals, &order.approval);
	reply();
}

static void set_resolvers(struct dialler *dialler, const struct message *message)
{
	dialler->former_resolvers = dialler->resolvers;
	dialler->former_until_ms = units_now_ms() + RESOLVER_DEADLINE_MS;
	dialler->resolvers.count = host_news_read_servers(message, dialler->resolvers.items);
}

static void hear_monitor(struct dialler *dialler)
{
	auto_with(message_free) struct message message = { 0 };

	if (channel_receive(self.channel, UINT32_MAX, true, &message) < 0)
		_exit(0);
	if (message.type == MESSAGE_SERVERS)
		set_resolvers(dialler, &message);
	else if (message.type == MESSAGE_ADDRESSES || message.type == MESSAGE_LOCAL_RANGES)
		host_news_read_addresses(&message, &dialler->own);
	else if (message.type == MESSAGE_RELOAD)
		begin_reload(&message);
	else if (message.type == MESSAGE_RELOADED)
		end_reload(&message);
	else if (message.type == MESSAGE_APPROVAL)
		take_approval(&message);
	else
		reply(); /* MESSAGE_START: it is confined, and has heard all before this */
}

static void catch_up(struct dialler *dialler)
{
	while (channel_has_news(self.channel))
		hear_monitor(dialler);
}

static void on_monitor(evutil_socket_t fd, short what, void *context)
{
	catch_up(context);
}

/* The monitor learns of a worker's death by itself, and must not take this one's for the cause. */
static void on_worker(evutil_socket_t fd, short what, void *context)
{
	struct dialler *dialler = context;
	struct pollfd worker = { fd };

	/* By its own clock, so that no worker can keep a rule alive. */
	reach_catch_up(dialler->reach);
	if (dialler->next_reach)
		reach_catch_up(dialler->next_reach);
	if (dialler_serve(dialler))
		return;
	if (poll(&worker, 1, 0) == 0)
		fail("the worker sent the dialler a malformed order");
	event_base_loopbreak(dialler->base);
}

static void watch(int fd, event_callback_fn callback)
{
	event_add(mem_check(event_new(self.dialler.base, fd, EV_READ | EV_PERSIST, callback,
				      &self.dialler)),
		  NULL);
}

/* An inward dialler is forked before its namespace exists, so that it never holds the key. */
static int enter_namespace(struct error *err)
{
	auto_with(message_free) struct message message = { 0 };
	auto_close int netns = -1;
	bool entered;

	if (channel_receive(self.channel, 0, true, &message) < 0 || message.fd_count != 1)
		return error_set(err, "the inward dialler was sent no namespace");
	netns = message.fds[0];
	if (namespace_gain_privilege(&(struct fence_link){ FENCE_ATTACH, netns }, &entered, err) <
	    0)
		return -1;
	return namespace_enter(netns, err);
}

static int enter_side(const struct pod *pod, struct error *err)
{
	auto_close int side = open(pod->side, O_RDONLY | O_CLOEXEC);

	return side < 0 ? error_errno(err, "cannot open %s", pod->side)
			: namespace_enter(side, err);
}

void dialler_main(const struct dialler_plan *plan)
{
	const int keep[] = { plan->channel, plan->worker };
	struct dialler *dialler = &self.dialler;
	struct error err;

	self.judge = plan->judge;
	self.judge.is_pod = plan->pod;
	self.channel = plan->channel;
	*dialler = (struct dialler){ .worker = plan->worker,
				     .reach = reach_new(&self.judge),
				     .upstream_proxy = plan->upstream_proxy,
				     .inward = plan->inward,
				     .catch_up = catch_up };
	prctl(PR_SET_NAME, "outgate-dialler");
	file_raise_limit();
	footprint_drop_openssl();
	if (confine_detach(keep, ARRAY_SIZE(keep), &err) < 0 || !(dialler->base = loop_new(&err)) ||
	    (plan->inward && enter_namespace(&err) < 0) ||
	    (!plan->inward && plan->pod && enter_side(plan->pod, &err) < 0) ||
	    confine_drop_privilege(plan->monitor, &err) < 0 || dialler_confine_calls(&err) < 0)
		fail(err.text);
	if (plan->inward)
		reply();
	watch(plan->channel, on_monitor);
	watch(plan->worker, on_worker);
	footprint_trim();
	event_base_dispatch(dialler->base);
	for (;;)
		hear_monitor(dialler);
}
