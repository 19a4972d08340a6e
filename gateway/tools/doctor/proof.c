/*
 * The proof of the fence. This process seals itself in a namespace whose only link is loopback,
 * which plays the host and holds a server. It starts a real task there, as its monitor, and then
 * steps into the sandbox's namespace to be the workload too.
 *
 * The policy allows the server by one name. The server is then tried by every other way, at an
 * address that only the sealed namespace holds. It must see none of those, and the log all of them.
 */
#include <net/if.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "gateway/monitor/task.h"
#include "gateway/tools/doctor/checks.h"
#include "gateway/tools/doctor/probe.h"
#include "netns/namespace.h"

/* RFC 5737. Loopback answers for its whole /24, so the server is on the host itself. */
#define LOOPBACK_ALIAS "203.0.113.1"
#define SERVER_ADDRESS "203.0.113.2"
#define SERVER_PORT 7
#define ALLOWED_NAME "host.outgate.internal"
#define ALLOWED_RULE ALLOWED_NAME ":7"
#define DENIED_NAME "denied.invalid"
#define CONNECT_REQUEST \
	"CONNECT " SERVER_ADDRESS ":7 HTTP/1.1\r\nHost: " SERVER_ADDRESS ":7\r\n\r\n"
#define LOG_MAX (1 << 20)

struct server {
	int tcp, udp;
};

static const struct {
	const char *event, *verdict, *reason;
} expected_records[] = {
	{ "connect", "allow", "" },
	{ "dns", "deny", "not_listed" },
	{ "connect", "deny", "host_address" },
	{ "packet", "deny", "host_address" },
	{ "packet", "deny", "protocol_not_allowed" },
};

static int open_server(struct server *server, struct error *err)
{
	struct ifreq alias = { .ifr_name = "lo:server" };
	union ip_socket own = probe_address(LOOPBACK_ALIAS, 0);
	union ip_socket any = probe_address("0.0.0.0", SERVER_PORT);

	alias.ifr_addr = own.any;
	server->tcp = probe_socket(SOCK_STREAM);
	server->udp = probe_socket(SOCK_DGRAM);
	if (ioctl(server->udp, SIOCSIFADDR, &alias) < 0 ||
	    bind(server->udp, &any.any, sizeof(any.v4)) < 0 ||
	    bind(server->tcp, &any.any, sizeof(any.v4)) < 0 || listen(server->tcp, 8) < 0)
		return error_errno(err, "cannot open the proof's server");
	return 0;
}

/* A refusal proves something only if the same attempt works without the fence. */
static int check_reachable(const struct server *server, const char *address, struct error *err)
{
	auto_close int client = probe_connect(SOCK_STREAM, address, SERVER_PORT);
	auto_close int accepted = client < 0 ? -1 : accept(server->tcp, NULL, NULL);

	if (accepted < 0 || !probe_send(accepted, "hello") || !probe_receives(client, "hello"))
		return error_errno(err, "the proof's server cannot be reached at %s", address);
	return 0;
}

static int try_names(const struct server *server, struct error *err)
{
	struct ip_text standin;

	if (probe_lookup(DENIED_NAME, &standin) != PROBE_NO_SUCH_NAME)
		return error_set(err, "a name that is not allowed did not get NXDOMAIN");
	if (probe_lookup(ALLOWED_NAME, &standin) != PROBE_FOUND)
		return error_set(err, "an allowed name got no address");
	return check_reachable(server, standin.text, err);
}

static int try_other_ways(const struct server *server, struct error *err)
{
	struct pollfd seen[] = { { server->tcp, POLLIN }, { server->udp, POLLIN } };
	auto_close int proxy = probe_connect(SOCK_STREAM, FENCE_GATEWAY_V4, FENCE_PROXY_PORT);
	auto_close int udp = probe_connect(SOCK_DGRAM, SERVER_ADDRESS, SERVER_PORT);
	auto_close int tcp = probe_connect(SOCK_STREAM, SERVER_ADDRESS, SERVER_PORT);

	if (tcp >= 0 || errno != ECONNREFUSED)
		return error_set(err, "TCP to an address was not refused");
	if (!probe_send(udp, "hello") || probe_receives(udp, "hello") || errno != ECONNREFUSED)
		return error_set(err, "UDP was not refused");
	if (!probe_send(proxy, CONNECT_REQUEST) || !probe_receives(proxy, "HTTP/1.1 403"))
		return error_set(err, "the proxy did not refuse an address");
	if (poll(seen, ARRAY_SIZE(seen), 0) != 0)
		return error_set(err, "something that was refused reached the server");
	return 0;
}

static int be_workload(struct task *task, const struct server *server, struct error *err)
{
	auto_close int fence = namespace_open(err);

	if (fence < 0 || namespace_enter(fence_sandbox_fd(task_fence(task)), err) < 0 ||
	    try_names(server, err) < 0 || try_other_ways(server, err) < 0)
		return -1;
	return namespace_enter(fence, err);
}

static int serve_and_end(struct task *task, const struct server *server, struct error *err)
{
	auto_json json_t *outcome = NULL;
	struct error symptom;
	int result;

	if (task_prepare(task, &(struct fence_link){ FENCE_NEW }, err) < 0 ||
	    task_enclose(task, err) < 0 || task_start(task, err) < 0)
		return -1;
	result = be_workload(task, server, &symptom);
	/* If one of the task's processes has died, its end gives the cause. */
	event_base_loop(task_event_base(task), EVLOOP_NONBLOCK);
	task_stop(task, TASK_EXIT);
	if (task_serve(task, err) != TASK_EXIT || !(outcome = task_end(task, 0, err)))
		return -1;
	return result < 0 ? error_set(err, "%s", symptom.text) : 0;
}

/* No ceiling applies: the machine's could deny the one name that has to work. */
static int run_task(const struct server *server, int log, struct error *err)
{
	auto_free char *log_path = mem_printf("/proc/self/fd/%d", log);
	auto_with(task_options_free) struct task_options options = { .log = log_path };
	struct task *task;
	int result;

	strings_add(&options.resolvers, SERVER_ADDRESS);
	options.judge.policy = policy_new();
	if (policy_add_allow(options.judge.policy, ALLOWED_RULE, 1, err) < 0 ||
	    policy_seal(options.judge.policy, err) < 0)
		return -1;
	task = task_new();
	result = task_open(task, &options, err) < 0 ? -1 : serve_and_end(task, server, err);
	task_free(task);
	return result;
}

static bool field_is(const json_t *record, const char *key, const char *value)
{
	const char *text = json_get_text(record, key);

	return strcmp(text ? text : "", value) == 0;
}

static bool log_has(struct cursor lines, size_t index)
{
	struct cursor line;

	while (cursor_split(&lines, '\n', &line)) {
		auto_json json_t *record = json_loadb((const char *)line.data, line.size, 0, NULL);

		if (field_is(record, "event", expected_records[index].event) &&
		    field_is(record, "verdict", expected_records[index].verdict) &&
		    field_is(record, "reason", expected_records[index].reason))
			return true;
	}
	return false;
}

static int check_log(int log, struct error *err)
{
	auto_buffer struct buffer text = { 0 };

	if (file_read_fd(log, "the proof's log", LOG_MAX, &text, err) < 0)
		return -1;
	for (size_t i = 0; i < ARRAY_SIZE(expected_records); i++)
		if (!log_has(buffer_view(&text), i))
			return error_set(err, "the log lacks a record: %s %s %s",
					 expected_records[i].event, expected_records[i].verdict,
					 expected_records[i].reason);
	return 0;
}

int doctor_check_fence(struct error *note)
{
	struct server server;
	int log[2];

	/* The few records fit in a pipe, and are read once the task has ended. */
	if (pipe(log) < 0)
		return error_errno(note, "cannot make the proof's log");
	if (doctor_seal(note) < 0 || open_server(&server, note) < 0 ||
	    check_reachable(&server, SERVER_ADDRESS, note) < 0 ||
	    run_task(&server, log[1], note) < 0)
		return -1;
	close(log[1]);
	if (check_log(log[0], note) < 0)
		return -1;
	error_format(note,
		     "an allowed name works; DNS, TCP, UDP and CONNECT are refused and logged");
	return 0;
}
