#include "gateway/worker/requests.h"

#include <sys/param.h>

#include "base/units.h"
#include "dns/resolver/resolver.h"
#include "gateway/shared/footprint.h"
#include "gateway/shared/host_news.h"
#include "gateway/shared/policy_statements.h"
#include "gateway/worker/io/uplink.h"
#include "gateway/worker/lifecycle_records.h"
#include "gateway/worker/listen.h"
#include "gateway/worker/secret_news.h"
#include "gateway/worker/tls/tls_context.h"
#include "gateway/worker/tls/trust_files.h"
#include "gateway/worker/upstream/question.h"
#include "policy/expiry.h"

/* How long a workload's last bytes get to leave, once it has exited: longer while they move. */
#define SETTLE_MS 2000
#define SETTLE_MAX_MS 10000
#define STATUS_FLOWS_MAX 1000
/* By then a command is still loading, unless it is so short that it has ended. */
#define PREPARE_AFTER_US 4000

typedef void handler(struct worker *worker, const struct message *message);

/* A monitor that is gone shows as the end of the channel, when that is next read. */
static void tell(struct worker *worker, enum message_type type, struct cursor body)
{
	worker->orphaned |= channel_send(worker->channel, type, body) < 0;
}

static void reply(struct worker *worker, const char *text)
{
	tell(worker, MESSAGE_REPLY, cursor_of_text(text));
}

static void reply_record(struct worker *worker, const struct record *record)
{
	auto_buffer struct buffer text = { 0 };

	record_print(record, &text);
	tell(worker, MESSAGE_REPLY, buffer_view(&text));
}

void requests_refuse(struct worker *worker, const char *why)
{
	tell(worker, MESSAGE_REFUSAL, cursor_of_text(why));
}

static bool refuse_starved(struct worker *worker, const struct message *message, size_t count)
{
	if (message->fd_count < count)
		requests_refuse(worker, "the worker is out of descriptors; raise `ulimit -n`");
	return message->fd_count < count;
}

/* Refuses the request, and returns true, if what was just added cannot be written. */
static bool refuse_unlogged(struct worker *worker)
{
	auto_free char *why = NULL;

	log_flush(worker->proxy.log);
	if (!log_error(worker->proxy.log))
		return false;
	why = mem_printf("cannot write the log: %s; name a place with room with --log",
			 strerror(log_error(worker->proxy.log)));
	requests_refuse(worker, why);
	return true;
}

/* The monitor keeps this deadline too, but it can be suspended along with its terminal. */
static void arm_deadline(struct worker *worker)
{
	struct timeval left;

	evtimer_del(worker->deadline);
	if (task_clock_deadline(&worker->plan->settings.clock, &worker->proxy.judge, &left) !=
	    TASK_RUNNING)
		evtimer_add(worker->deadline, &left);
}

/* The loop's clock can lag. The monitor must find time up too, if the workload exits on the cut. */
static void on_deadline(evutil_socket_t fd, short what, void *context)
{
	struct worker *worker = context;

	if (task_clock_overdue(&worker->plan->settings.clock, &worker->proxy.judge) == TASK_RUNNING)
		arm_deadline(worker);
	else
		proxy_cut(&worker->proxy);
}

/* A timer knows nothing of a clock that is set, or of a suspended machine, so it runs each second.
 */
static void on_expiry(evutil_socket_t fd, short what, void *context)
{
	struct worker *worker = context;
	int64_t next;

	if (expiry_catch_up(&worker->proxy.judge))
		proxy_judge_again(&worker->proxy);
	next = expiry_next_of_judge(&worker->proxy.judge);
	if (next == UNTIL_NEVER)
		return;
	next -= timestamp_now();
	evtimer_add(worker->expiry,
		    &(struct timeval){ .tv_usec = MIN(MAX(next, 0), TIMESTAMP_SECOND - 1) });
}

static void set_servers(struct worker *worker, const struct message *message)
{
	union ip_socket servers[RESOLVER_SERVERS_MAX];

	resolver_set_servers(worker->proxy.resolver, servers,
			     host_news_read_servers(message, servers));
}

static void set_hosts(struct worker *worker, const struct message *message)
{
	resolver_set_hosts(worker->proxy.resolver, buffer_view(&message->body));
}

static void set_addresses(struct worker *worker, const struct message *message)
{
	host_news_read_addresses(message, &worker->proxy.own);
}

static void set_secret(struct worker *worker, const struct message *message)
{
	secret_news_value(&worker->proxy, &worker->plan->secrets, buffer_view(&message->body));
}

static void secret_failed(struct worker *worker, const struct message *message)
{
	auto_buffer struct buffer masked = { 0 };

	secret_news_failure(&worker->proxy, buffer_view(&message->body), &masked);
	reply(worker, buffer_text(&masked));
}

static void certificate(struct worker *worker, const struct message *message)
{
	auto_buffer struct buffer pem = { 0 };

	tls_context_certificate(worker->proxy.tls_context, &pem);
	reply(worker, buffer_text(&pem));
}

/* As after a plan that failed, the monitor finds the refusal when it next asks. */
static void fill_trust_files(struct worker *worker, const struct message *message)
{
	auto_close int socket = message->fd_count ? message->fds[0] : -1;
	auto_buffer struct buffer bundle = { 0 };
	struct error err;

	if (socket < 0 || !bundle_read(&worker->proxy.bundle, &bundle)) {
		error_format(&err, "the worker is out of descriptors; raise `ulimit -n`");
	} else {
		tls_context_certificate(worker->proxy.tls_context, &bundle);
		if (trust_files_fill(socket, buffer_view(&bundle), &err) == 0)
			return;
	}
	requests_refuse(worker, err.text);
	_exit(1);
}

static void on_quiet(evutil_socket_t fd, short what, void *context)
{
	struct worker *worker = context;

	if (!worker->settle_began_ms)
		tls_context_prepare(worker->proxy.tls_context);
}

/* Tasks without a command may idle, and would only grow. */
static void expect_connection(struct worker *worker, const struct message *message)
{
	if (worker->inspects)
		event_base_once(worker->proxy.base, -1, EV_TIMEOUT, on_quiet, worker,
				&(struct timeval){ 0, PREPARE_AFTER_US });
}

static void start(struct worker *worker, const struct message *message)
{
	bool present[FENCE_SOCKET_COUNT];
	int sockets[FENCE_SOCKET_COUNT];
	size_t used = 0;

	if (!message_read(message, present, sizeof(present)))
		abort();
	for (size_t i = 0; i < FENCE_SOCKET_COUNT; i++) {
		if (present[i] && refuse_starved(worker, message, used + 1))
			return;
		sockets[i] = present[i] ? message->fds[used++] : -1;
	}
	lifecycle_record_start(&worker->proxy, worker->plan, worker->node.nodename);
	if (refuse_unlogged(worker))
		return;
	proxy_start(&worker->proxy, sockets);
	worker->started = true;
	on_expiry(-1, 0, worker);
	arm_deadline(worker);
	reply(worker, "");
	footprint_trim();
}

static void take_inward(struct worker *worker, const struct message *message)
{
	size_t count;

	if (!message_read(message, &count, sizeof(count)) || count > INBOUND_SIDE_COUNT)
		abort();
	if (refuse_starved(worker, message, count))
		return;
	for (size_t side = 0; side < count; side++)
		worker->proxy.inward[side] = uplink_new(worker->proxy.base, message->fds[side]);
	reply(worker, "");
}

static void publish(struct worker *worker, const struct message *message)
{
	uint16_t port;

	if (!message_read(message, &port, sizeof(port)))
		abort();
	if (refuse_starved(worker, message, 1))
		return;
	listen_publish(&worker->proxy, message->fds[0], port);
	reply(worker, "");
}

static void checkpoint(struct worker *worker, const struct message *message)
{
	uint64_t counters[FENCE_REFUSAL_COUNT];

	if (!message_read(message, counters, sizeof(counters)))
		abort();
	reply(worker, lifecycle_record_checkpoint(&worker->proxy, counters, &worker->checkpointed)
			      ? "written"
			      : "");
}

static void status(struct worker *worker, const struct message *message)
{
	auto_record struct record record = { 0 };

	tally_describe_totals(&worker->proxy.tally, &record);
	record_number(&record, "open_count", worker->proxy.flow_count);
	proxy_describe_flows(&worker->proxy, &record, "open", STATUS_FLOWS_MAX);
	tally_describe_lists(&worker->proxy.tally, &record);
	reply_record(worker, &record);
}

static void reload(struct worker *worker, const struct message *message)
{
	auto_json json_t *labels = NULL;
	struct error err;
	struct judge next = worker->proxy.judge;

	if (statements_load_order(buffer_view(&message->body), &next, &labels, &err) < 0) {
		requests_refuse(worker, err.text);
		return;
	}
	if (!lifecycle_record_policy(&worker->proxy, &next, labels)) {
		requests_refuse(worker, "the log has reached `limit log`, so the task is ending");
	} else if (!refuse_unlogged(worker)) {
		expiry_catch_up(&next);
		proxy_set_policy(&worker->proxy, &next);
		on_expiry(-1, 0, worker);
		log_flush(worker->proxy.log);
		arm_deadline(worker);
		reply(worker, "");
	}
	judge_free_unshared(&next, &worker->proxy.judge);
}

static void list_questions(struct worker *worker, const struct message *message)
{
	auto_record struct record record = { 0 };

	tally_describe_totals(&worker->proxy.tally, &record);
	record_number(&record, "open_count", worker->proxy.flow_count);
	questions_describe(&worker->proxy, &record);
	reply_record(worker, &record);
}

static void take_approval(struct worker *worker, const struct message *message)
{
	auto_record struct record outcome = { 0 };
	struct approval_order order;

	if (!message_read(message, &order, sizeof(order)))
		abort();
	/* The monitor has judged it, but without the host's own addresses. */
	if (!judge_destination(&worker->proxy.judge, &order.approval.to, &worker->proxy.own).asks)
		requests_refuse(worker,
				"no approval can open an address of the host's: host_address");
	else if (questions_answer(&worker->proxy, &order, &outcome))
		reply_record(worker, &outcome);
	else
		requests_refuse(worker, "the answer could not be logged, so the task is ending");
}

static void on_questions_changed(void *context)
{
	tell(context, MESSAGE_QUESTIONS_CHANGED, cursor_of(NULL, 0));
}

static void log_exec(struct worker *worker, const struct message *message)
{
	if (!lifecycle_record_exec(&worker->proxy, buffer_view(&message->body)))
		requests_refuse(worker, "the log has reached `limit log`, so the task is ending");
	else if (!refuse_unlogged(worker))
		reply(worker, "");
}

static void on_settle(evutil_socket_t fd, short what, void *context)
{
	static const struct timeval again = { 0, 1000 };
	struct worker *worker = context;
	uint64_t now = units_now_ms();

	if (worker->settle_sent != worker->proxy.tally.sent)
		worker->settle_moved_ms = now;
	worker->settle_sent = worker->proxy.tally.sent;
	if (proxy_is_settled(&worker->proxy) || now >= worker->settle_moved_ms + SETTLE_MS ||
	    now >= worker->settle_began_ms + SETTLE_MAX_MS)
		reply(worker, "");
	else
		evtimer_add(worker->settle, &again);
}

static void settle(struct worker *worker, const struct message *message)
{
	worker->settle_began_ms = worker->settle_moved_ms = units_now_ms();
	on_settle(-1, 0, worker);
}

static void cut(struct worker *worker, const struct message *message)
{
	proxy_cut(&worker->proxy);
	reply(worker, "");
}

static void end(struct worker *worker, const struct message *message)
{
	auto_record struct record outcome = { 0 };
	struct message_end how;

	if (!message_read(message, &how, sizeof(how)))
		abort();
	buffer_add_text(&outcome.members, ",\"end\":");
	lifecycle_record_end(&worker->proxy, &how, &outcome.members);
	tally_describe_lists(&worker->proxy.tally, &outcome);
	if (!refuse_unlogged(worker))
		reply_record(worker, &outcome);
	_exit(0);
}

static handler *const handlers[MESSAGE_TYPE_COUNT] = {
	[MESSAGE_SERVERS] = set_servers,
	[MESSAGE_HOSTS] = set_hosts,
	[MESSAGE_ADDRESSES] = set_addresses,
	[MESSAGE_LOCAL_RANGES] = set_addresses,
	[MESSAGE_SECRET] = set_secret,
	[MESSAGE_TRUST_FILES] = fill_trust_files,
	[MESSAGE_COMMAND_BEGUN] = expect_connection,
	[MESSAGE_SECRET_FAILED] = secret_failed,
	[MESSAGE_CERTIFICATE] = certificate,
	[MESSAGE_START] = start,
	[MESSAGE_INWARD] = take_inward,
	[MESSAGE_PUBLISH] = publish,
	[MESSAGE_CHECKPOINT] = checkpoint,
	[MESSAGE_STATUS] = status,
	[MESSAGE_RELOAD] = reload,
	[MESSAGE_QUESTIONS] = list_questions,
	[MESSAGE_APPROVAL] = take_approval,
	[MESSAGE_EXEC] = log_exec,
	[MESSAGE_SETTLE] = settle,
	[MESSAGE_CUT] = cut,
	[MESSAGE_END] = end,
};

static void dispatch(struct worker *worker, const struct message *message)
{
	if (!handlers[message->type])
		abort();
	handlers[message->type](worker, message);
}

bool requests_receive(struct worker *worker, struct message *message)
{
	worker->orphaned |= channel_receive(worker->channel, UINT32_MAX, true, message) < 0;
	return !worker->orphaned;
}

static void on_channel(evutil_socket_t fd, short what, void *context)
{
	auto_with(message_free) struct message message = { 0 };
	struct worker *worker = context;

	if (requests_receive(worker, &message)) {
		dispatch(worker, &message);
		return;
	}
	if (worker->started)
		lifecycle_record_end(
			&worker->proxy,
			&(struct message_end){ .cause = TASK_FAILURE, .exit_status = -1 }, NULL);
	_exit(1);
}

/* The monitor asks nothing else until this request is answered, but may send news of the host. */
static bool sign(void *context, const uint8_t digest[SIGNATURE_DIGEST_SIZE],
		 uint8_t signature[SIGNATURE_SIZE])
{
	auto_with(message_free) struct message message = { 0 };
	struct worker *worker = context;

	tell(worker, MESSAGE_SIGN, cursor_of(digest, SIGNATURE_DIGEST_SIZE));
	while (!worker->orphaned && requests_receive(worker, &message)) {
		if (message.type == MESSAGE_SIGNATURE)
			return message_read(&message, signature, SIGNATURE_SIZE);
		dispatch(worker, &message);
	}
	return false;
}

static void on_log_stopped(void *context, int error)
{
	struct worker *worker = context;

	proxy_cut(&worker->proxy);
	if (worker->started)
		tell(worker, MESSAGE_LOG_STOPPED, cursor_of(&error, sizeof(error)));
}

void requests_open_log(struct worker *worker, int fd)
{
	const struct worker_plan *plan = worker->plan;
	const struct log_plan log = {
		.fd = fd,
		.task = plan->settings.name,
		.task_id = plan->settings.id,
		.stopped = on_log_stopped,
		.sign = plan->settings.is_signed ? sign : NULL,
		.context = worker,
		.link = worker->link.tail ? &worker->link : NULL,
		.progress = worker->progress,
		.channel = worker->channel,
	};

	worker->proxy.log = log_new(worker->proxy.base, &log);
}

void requests_listen(struct worker *worker)
{
	struct proxy *proxy = &worker->proxy;

	questions_init(proxy,
		       &(struct questions_plan){ worker->plan->settings.ask_timeout_ms,
						 proxy_judge_again, on_questions_changed, worker });
	worker->deadline = mem_check(evtimer_new(proxy->base, on_deadline, worker));
	worker->expiry = mem_check(evtimer_new(proxy->base, on_expiry, worker));
	worker->settle = mem_check(evtimer_new(proxy->base, on_settle, worker));
	event_add(mem_check(event_new(proxy->base, worker->channel, EV_READ | EV_PERSIST,
				      on_channel, worker)),
		  NULL);
}
