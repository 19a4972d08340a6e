/* What others learn of a task: its runtime, its workload and the control socket's clients. */
#include "gateway/monitor/git_credentials.h"
#include "gateway/monitor/task/monitor.h"

#define PROXY_URL "http://" FENCE_GATEWAY_V4 ":3128"
/*
 * The sandbox's names for itself. Some clients know no ranges, so the usual addresses are spelled
 * out. None may be in brackets: Python's httpx would not start.
 */
#define NOT_PROXIED                                                                            \
	"localhost,127.0.0.1,::1,.localhost,localhost.localdomain,ip6-localhost,ip6-loopback," \
	"0.0.0.0,::,127.0.0.0/8,127.0.0.2,127.0.0.3,127.0.1.1," FENCE_SANDBOX_V4               \
	"," FENCE_SANDBOX_V6

_Static_assert(FENCE_PROXY_PORT == 3128, "PROXY_URL names the port");

/* Programs differ in which case they read. */
static const char *const proxy_variables[] = {
	"HTTP_PROXY=" PROXY_URL,
	"http_proxy=" PROXY_URL,
	"HTTPS_PROXY=" PROXY_URL,
	"https_proxy=" PROXY_URL,
};

static const char *const trust_variables[] = {
	"SSL_CERT_FILE",
	"CURL_CA_BUNDLE",
	"GIT_SSL_CAINFO",
	"REQUESTS_CA_BUNDLE",
	"PIP_CERT",
	"NODE_EXTRA_CA_CERTS",
	"CARGO_HTTP_CAINFO",
	"AWS_CA_BUNDLE",
	"DENO_CERT",
	"HTTPLIB2_CA_CERTS",
	"GRPC_DEFAULT_SSL_ROOTS_FILE_PATH",
	"CONDA_SSL_VERIFY",
	"MAMBA_SSL_VERIFY",
	"BUNDLE_SSL_CA_CERT",
	"NIX_SSL_CERT_FILE",
	"HEX_CACERTS_PATH",
	"PERL_LWP_SSL_CA_FILE",
	"CLOUDSDK_CORE_CUSTOM_CA_CERTS_FILE",
};

struct event_base *task_event_base(struct task *task)
{
	return task->base;
}

const char *task_name(const struct task *task)
{
	return task->plan.name;
}

const char *task_log_path(const struct task *task)
{
	return task->log.path;
}

const char *task_folder(const struct task *task)
{
	return task->entry.path;
}

const struct fence *task_fence(const struct task *task)
{
	return task->fence;
}

bool task_has_ca(const struct task *task)
{
	return task->plan.inspectable_count;
}

int task_trust_bundle(const struct task *task, struct buffer *pem, struct error *err)
{
	if (task->ca.size && plan_add_roots(&task->plan, pem, err) < 0)
		return -1;
	buffer_add_cursor(pem, buffer_view(&task->ca));
	return 0;
}

/* The first set of keys is the clients' default. Any will do for a secret key: see aws/claim.h. */
static void add_aws_keys(const struct secrets *secrets, struct strings *variables)
{
	for (size_t i = 0; i < secrets->count; i++) {
		const char *placeholder = secrets->items[i].placeholder;

		if (!secrets->items[i].is_sigv4)
			continue;
		strings_take(variables, mem_printf("AWS_ACCESS_KEY_ID=%s", placeholder));
		strings_take(variables, mem_printf("AWS_SECRET_ACCESS_KEY=%s", placeholder));
		return;
	}
}

void task_environment(const struct task *task, const char *bundle_path, struct strings *variables)
{
	const struct secrets *secrets = &task->plan.secrets;
	const char *host_name = task->plan.options->host_name, *comma = *host_name ? "," : "";

	for (size_t i = 0; i < ARRAY_SIZE(proxy_variables); i++)
		strings_add(variables, proxy_variables[i]);
	strings_take(variables, mem_printf("NO_PROXY=" NOT_PROXIED "%s%s", comma, host_name));
	strings_take(variables, mem_printf("no_proxy=" NOT_PROXIED "%s%s", comma, host_name));
	for (size_t i = 0; i < secrets->count; i++)
		strings_take(variables, mem_printf("%s=%s", secrets->items[i].name,
						   secrets->items[i].placeholder));
	add_aws_keys(secrets, variables);
	git_credentials_add(task->plan.options->judge.policy, secrets, variables);
	for (size_t i = 0; task->plan.inspectable_count && i < ARRAY_SIZE(trust_variables); i++)
		strings_take(variables, mem_printf("%s=%s", trust_variables[i], bundle_path));
}

json_t *task_describe(const struct task *task)
{
	const struct task_options *options = task->plan.options;
	char started[sizeof("2026-12-25T17:03:11Z")];
	struct tm parts;

	strftime(started, sizeof(started), "%Y-%m-%dT%H:%M:%SZ", gmtime_r(&task->started, &parts));
	return mem_check(json_pack("{ss ss so si ss sO so* sO* sO*}", "task", task->plan.name,
				   "task_id", task->plan.id, "log", json_of_text(task->log.path),
				   "pid", (int)getpid(), "started", started, "labels",
				   options->labels, "published", publish_describe(task->publisher),
				   "command", options->command, "container", options->container));
}

json_t *task_status(struct task *task, struct error *err)
{
	static const char *const live[] = { "totals", "open_count", "open",	"reached",
					    "denied", "unresolved", "responses" };
	auto_json json_t *reply = monitor_ask_json(task, MESSAGE_STATUS, cursor_of(NULL, 0), err);
	json_t *status = reply ? task_describe(task) : NULL;

	for (size_t i = 0; status && i < ARRAY_SIZE(live); i++)
		json_object_set(status, live[i], json_object_get(reply, live[i]));
	if (status)
		json_object_set_new(status, "secret_faults",
				    secret_sources_faults(task->plan.sources));
	return status;
}
