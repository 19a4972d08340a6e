#include "gateway/monitor/plan.h"

#include <sys/random.h>

#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "gateway/monitor/registry.h"
#include "gateway/monitor/supervise.h"
#include "gateway/shared/trust_store.h"
#include "policy/sigv4.h"

#define PORT_RANGE_PATH "/proc/sys/net/ipv4/ip_local_port_range"

static int choose_names(struct plan *plan, struct error *err)
{
	auto_buffer struct buffer hex = { 0 };
	const char *name = plan->options->name;
	uint8_t random[8];

	if (getrandom(random, sizeof(random), 0) != sizeof(random))
		return error_errno(err, "cannot get random bytes");
	text_add_hex(&hex, cursor_of(random, sizeof(random)));
	snprintf(plan->id, sizeof(plan->id), "%s", buffer_text(&hex));
	if (name && registry_check_name(name, err) < 0)
		return -1;
	if (name)
		snprintf(plan->name, sizeof(plan->name), "%s", name);
	else
		snprintf(plan->name, sizeof(plan->name), "task-%.8s", plan->id);
	return 0;
}

static int read_network(struct plan *plan, struct error *err)
{
	const struct task_options *options = plan->options;

	if (standin_parse_pool(options->address_pool ? options->address_pool : STANDIN_DEFAULT_POOL,
			       &plan->pool, err) < 0)
		return -1;
	if (options->resolvers.count > RESOLVER_SERVERS_MAX)
		return error_set(err, "--resolver may be given at most %d times",
				 RESOLVER_SERVERS_MAX);
	for (; plan->server_count < options->resolvers.count; plan->server_count++)
		if (resolver_parse_server(options->resolvers.items[plan->server_count],
					  &plan->servers[plan->server_count], err) < 0)
			return -1;
	return 0;
}

/* A URL, or @FILE that holds one. */
static int read_upstream_proxy(struct plan *plan, struct error *err)
{
	const char *given = plan->options->upstream_proxy;
	auto_secret struct buffer content = given ? secret_buffer() : (struct buffer){ 0 };
	struct cursor url;

	if (!given)
		return plan->options->upstream_resolves
			       ? error_set(err, "--upstream-resolves needs --upstream-proxy")
			       : 0;
	if (given[0] == '@' && file_read(given + 1, SECRET_SIZE_MAX, &content, err) < 0)
		return error_prefix(err, "--upstream-proxy");
	url = cursor_of_text(given);
	if (given[0] == '@') {
		struct cursor file = cursor_of_text(buffer_text(&content));

		cursor_skip_bom(&file);
		url = cursor_before(&file, " \t\r\n");
	}
	plan->upstream_proxy.resolves = plan->options->upstream_resolves;
	return upstream_proxy_parse_url(url, &plan->upstream_proxy, err);
}

static void add_inspectable(void *context, const struct pattern *pattern, unsigned int layer)
{
	struct plan *plan = context;

	plan->inspectable = mem_grow(plan->inspectable, plan->inspectable_count, sizeof(*pattern));
	plan->inspectable[plan->inspectable_count++] = *pattern;
}

static int read_inspectable(struct plan *plan, struct error *err)
{
	const struct strings *given = &plan->options->inspectable;
	struct pattern pattern;

	judge_each_inspected(&plan->options->judge, add_inspectable, plan);
	for (size_t i = 0; i < given->count; i++) {
		if (pattern_parse(cursor_of_text(given->items[i]), &pattern, err) < 0)
			return error_prefix(err, "--inspectable");
		add_inspectable(plan, &pattern, 0);
	}
	return 0;
}

/* The worker would go on without it. */
static int check_bundle(const char *path, struct error *err)
{
	struct stat status;

	if (access(path, R_OK) < 0 || stat(path, &status) < 0)
		return error_errno(err, "cannot read %s", path);
	if (status.st_size > TRUST_FILE_MAX)
		return error_set(err, "%s is larger than the limit of %s", path,
				 units_format_size(TRUST_FILE_MAX).text);
	return 0;
}

static int read_roots(struct plan *plan, struct error *err)
{
	const struct strings *extra = &plan->options->upstream_cas;

	for (size_t i = 0; i < extra->count; i++) {
		size_t known = plan->extra_roots.size;

		if (file_read(extra->items[i], TRUST_FILE_MAX, &plan->extra_roots, err) < 0)
			return error_prefix(err, "--upstream-ca");
		if (!strstr(buffer_text(&plan->extra_roots) + known, "-----BEGIN CERTIFICATE-----"))
			return error_set(
				err,
				"--upstream-ca: %s holds no certificate in PEM; convert one in DER "
				"with `openssl x509 -inform der`",
				extra->items[i]);
		buffer_add_text(&plan->extra_roots, "\n");
	}
	if (plan->inspectable_count)
		plan->usual_roots = trust_find_bundle();
	if (plan->usual_roots && check_bundle(plan->usual_roots, err) < 0)
		return -1;
	if (plan->inspectable_count && !plan->usual_roots && !plan->extra_roots.size)
		return error_set(
			err, "this machine has no roots to verify servers by, and inspection needs "
			     "them; install ca-certificates, or use --upstream-ca");
	return 0;
}

int plan_add_roots(const struct plan *plan, struct buffer *pem, struct error *err)
{
	if (plan->usual_roots && file_read(plan->usual_roots, TRUST_FILE_MAX, pem, err) < 0)
		return -1;
	buffer_add_text(pem, "\n");
	buffer_add_cursor(pem, buffer_view(&plan->extra_roots));
	return 0;
}

int plan_make(struct plan *plan, struct task_options *options, struct error *err)
{
	*plan = (struct plan){ .options = options, .started_ms = units_now_ms() };
	if (choose_names(plan, err) < 0 || read_network(plan, err) < 0)
		return -1;
	plan->secrets.seed = options->placeholder_seed;
	if (secret_sources_read(&plan->sources, options, &plan->secrets, err) < 0 ||
	    secret_tag_placeholders(&plan->secrets, options->placeholder_tag, err) < 0)
		return -1;
	if (read_upstream_proxy(plan, err) < 0 || read_inspectable(plan, err) < 0 ||
	    read_roots(plan, err) < 0)
		return -1;
	return plan_check_policy(plan, &options->judge, err);
}

struct coverage {
	const struct plan *plan;
	size_t last; /* a policy's patterns tend to come in the order of the plan's */
	struct destination_text missing;
};

static void check_covered(void *context, const struct pattern *pattern, unsigned int layer)
{
	struct coverage *coverage = context;
	const struct plan *plan = coverage->plan;

	for (size_t i = 0; i < plan->inspectable_count; i++) {
		size_t at = (coverage->last + i) % plan->inspectable_count;

		if (pattern_covers(&plan->inspectable[at], pattern)) {
			coverage->last = at;
			return;
		}
	}
	coverage->missing = pattern_format(pattern);
}

int plan_check_policy(const struct plan *plan, const struct judge *judge, struct error *err)
{
	const struct strings *needed = policy_secret_names(judge->policy);
	struct coverage coverage = { plan };

	for (size_t i = 0; i < needed->count; i++)
		if (!secret_find(&plan->secrets, needed->items[i]))
			return error_set(
				err,
				"the policy uses the secret %s, which the task was not given; "
				"start it with --secret %s",
				needed->items[i], needed->items[i]);
	for (size_t i = 0; i < needed->count; i++)
		if (sigv4_is_secret(judge->policy, needed->items[i]) &&
		    !secret_find(&plan->secrets, needed->items[i])->is_sigv4)
			return error_set(err,
					 "the secret %s was not read as AWS keys; start the task "
					 "with its sigv4= line",
					 needed->items[i]);
	judge_each_inspected(judge, check_covered, &coverage);
	if (coverage.missing.text[0])
		return error_set(err,
				 "the policy inspects %s, which the task's CA was not made for; "
				 "start the task with --inspectable '%s'",
				 coverage.missing.text, coverage.missing.text);
	return 0;
}

static struct task_clock clock_of(const struct plan *plan)
{
	return (struct task_clock){ plan->started_ms, plan->options->timeout_ms };
}

enum task_cause plan_deadline(const struct plan *plan, const struct judge *judge,
			      struct timeval *left)
{
	struct task_clock clock = clock_of(plan);

	return task_clock_deadline(&clock, judge, left);
}

enum task_cause plan_overdue(const struct plan *plan, const struct judge *judge)
{
	struct task_clock clock = clock_of(plan);

	return task_clock_overdue(&clock, judge);
}

static size_t count_host_ports(void)
{
	auto_buffer struct buffer text = { 0 };
	struct error ignored;
	unsigned long first;
	char *rest;

	if (file_read(PORT_RANGE_PATH, 64, &text, &ignored) < 0)
		return 0;
	first = strtoul(buffer_text(&text), &rest, 10);
	return strtoul(rest, NULL, 10) - first + 1;
}

void plan_send(const struct plan *plan, struct supervisor *worker, const int *fds, size_t count)
{
	const struct task_options *options = plan->options;
	auto_secret struct buffer message = { 0 };
	struct worker_plan sent = {
		.settings = { .monitor = getpid(),
			      .pool = plan->pool,
			      .clock = clock_of(plan),
			      .port_count = count_host_ports(),
			      .ask_timeout_ms = options->ask_timeout_ms,
			      .is_signed = options->sign_key != NULL,
			      .is_chained = options->upstream_proxy != NULL },
		.judge = options->judge,
		.about = mem_check(json_pack("{sO sO* sO*}", "labels", options->labels, "command",
					     options->command, "container", options->container)),
		.secrets = plan->secrets,
		.upstream_proxy = plan->upstream_proxy,
		.inspectable = plan->inspectable,
		.inspectable_count = plan->inspectable_count,
		.extra_roots = plan->extra_roots,
	};

	if (options->pod) {
		sent.settings.is_pod = true;
		sent.settings.search = options->pod->search;
	}
	memcpy(sent.settings.name, plan->name, sizeof(plan->name));
	sent.settings.has_hosts = options->has_hosts;
	memcpy(sent.settings.host_name, options->host_name, sizeof(options->host_name));
	memcpy(sent.settings.id, plan->id, sizeof(plan->id));
	for (size_t i = 0; trust_bundle_paths[i]; i++)
		strings_add(&sent.bundle_paths, trust_bundle_paths[i]);
	worker_plan_write(&sent, &message);
	supervise_tell_fds(worker, MESSAGE_PLAN, buffer_view(&message), fds, count);
	strings_free(&sent.bundle_paths);
	json_decref(sent.about);
}

void plan_forget_secrets(struct plan *plan)
{
	char *url = (char *)plan->options->upstream_proxy;

	/* The option's own text holds the proxy's password too, unless it names a file. */
	if (plan->upstream_proxy.credentials && url[0] != '@')
		explicit_bzero(url, strlen(url));
	secret_forget_values(&plan->secrets);
	upstream_proxy_forget(&plan->upstream_proxy);
}

void plan_free(struct plan *plan)
{
	secret_sources_free(take_pointer(&plan->sources));
	secret_free_all(&plan->secrets);
	upstream_proxy_forget(&plan->upstream_proxy);
	free(take_pointer(&plan->inspectable));
	buffer_free(&plan->extra_roots);
}
