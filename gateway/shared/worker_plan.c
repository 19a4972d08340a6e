/* The message is a series of fields, each its size and its bytes. A list begins with its count. */
#include "gateway/shared/worker_plan.h"

#include <sys/param.h>

#include "base/units.h"

static void put(struct buffer *out, const void *data, size_t size)
{
	buffer_add(out, &size, sizeof(size));
	buffer_add(out, data, size);
}

static void put_count(struct buffer *out, size_t count)
{
	put(out, &count, sizeof(count));
}

/* With its NUL, so that NULL is an empty field. */
static void put_text(struct buffer *out, const char *text)
{
	put(out, text, text ? strlen(text) + 1 : 0);
}

static void put_buffer(struct buffer *out, const struct buffer *buffer)
{
	put(out, buffer_view(buffer).data, buffer->size);
}

static void put_policy(struct buffer *out, const struct policy *policy)
{
	const struct strings *files = policy_files(policy);

	/* The closing lines say which file to edit. */
	put_text(out, files->count ? files->items[0] : NULL);
	put_count(out, policy_statement_count(policy));
	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		auto_buffer struct buffer text = { 0 };

		put_text(out, policy_statement(policy, i, &text));
		put_text(out, buffer_text(&text));
	}
}

/* They come last, into room that is made first: growing would leave copies behind. */
static void put_secrets(struct buffer *out, const struct worker_plan *plan)
{
	const struct secrets *secrets = &plan->secrets;
	size_t room = 2 * sizeof(size_t);

	put_count(out, secrets->count);
	for (size_t i = 0; i < secrets->count; i++) {
		put_text(out, secrets->items[i].name);
		put_text(out, secrets->items[i].placeholder);
		put_count(out, secrets->items[i].is_sigv4);
		room += 2 * sizeof(size_t) + strlen(secrets->items[i].value);
	}
	buffer_reserve(out, room + (plan->upstream_proxy.credentials
					    ? strlen(plan->upstream_proxy.credentials)
					    : 0));
	for (size_t i = 0; i < secrets->count; i++)
		put_text(out, secrets->items[i].value);
	put_text(out, plan->upstream_proxy.credentials);
}

void worker_plan_write(const struct worker_plan *plan, struct buffer *message)
{
	auto_free char *about = mem_check(json_dumps(plan->about, JSON_COMPACT));

	put(message, &plan->settings, sizeof(plan->settings));
	put_text(message, about);
	put(message, &plan->upstream_proxy.proxy, sizeof(plan->upstream_proxy.proxy));
	put_count(message, plan->upstream_proxy.resolves);
	put(message, plan->inspectable, plan->inspectable_count * sizeof(*plan->inspectable));
	put_buffer(message, &plan->extra_roots);
	put_count(message, plan->bundle_paths.count);
	for (size_t i = 0; i < plan->bundle_paths.count; i++)
		put_text(message, plan->bundle_paths.items[i]);
	put_count(message, plan->judge.audit);
	put_count(message, plan->judge.ask);
	put_policy(message, plan->judge.policy);
	put_count(message, plan->judge.ceiling_count);
	for (size_t i = 0; i < plan->judge.ceiling_count; i++)
		put_policy(message, plan->judge.ceilings[i]);
	put_secrets(message, plan);
}

/* The monitor is trusted and is this very program, so a malformed plan is a bug. */
static struct cursor get(struct cursor *in)
{
	struct cursor field;
	size_t size;

	if (!cursor_copy(in, &size, sizeof(size)) || !cursor_take(in, size, &field))
		abort();
	return field;
}

static void get_exactly(struct cursor *in, void *to, size_t size)
{
	struct cursor field = get(in);

	if (field.size != size || !cursor_copy(&field, to, size))
		abort();
}

static size_t get_count(struct cursor *in)
{
	size_t count;

	get_exactly(in, &count, sizeof(count));
	return count;
}

static char *get_text(struct cursor *in)
{
	struct cursor field = get(in);

	return field.size ? mem_strndup(field.data, field.size - 1) : NULL;
}

static int get_policy(struct cursor *in, struct policy **policy, struct error *err)
{
	auto_free char *file = get_text(in);

	*policy = policy_new();
	if (file)
		policy_note_file(*policy, file);
	for (size_t left = get_count(in); left; left--) {
		auto_free char *origin = get_text(in);
		auto_free char *text = get_text(in);

		if (policy_add_statement(*policy, origin, text, err) < 0)
			return -1;
	}
	return policy_seal(*policy, err);
}

static void get_secrets(struct cursor *in, struct worker_plan *plan)
{
	struct secrets *secrets = &plan->secrets;

	secrets->count = get_count(in);
	for (size_t i = 0; i < secrets->count; i++) {
		secrets->items[i].name = get_text(in);
		secrets->items[i].placeholder = get_text(in);
		secrets->items[i].is_sigv4 = get_count(in);
	}
	for (size_t i = 0; i < secrets->count; i++)
		secrets->items[i].value = get_text(in);
	plan->upstream_proxy.credentials = get_text(in);
}

int worker_plan_read(struct cursor message, struct worker_plan *plan, struct error *err)
{
	auto_free char *about = NULL;
	struct cursor patterns;

	get_exactly(&message, &plan->settings, sizeof(plan->settings));
	about = get_text(&message);
	plan->about = mem_check(json_loads(about, JSON_ALLOW_NUL, NULL));
	get_exactly(&message, &plan->upstream_proxy.proxy, sizeof(plan->upstream_proxy.proxy));
	plan->upstream_proxy.resolves = get_count(&message);
	patterns = get(&message);
	plan->inspectable_count = patterns.size / sizeof(*plan->inspectable);
	if (patterns.size)
		plan->inspectable = memcpy(mem_alloc(patterns.size), patterns.data, patterns.size);
	buffer_add_cursor(&plan->extra_roots, get(&message));
	for (size_t left = get_count(&message); left; left--)
		strings_take(&plan->bundle_paths, get_text(&message));
	plan->judge.audit = get_count(&message);
	plan->judge.ask = get_count(&message);
	if (get_policy(&message, &plan->judge.policy, err) < 0)
		return -1;
	plan->judge.ceiling_count = get_count(&message);
	for (size_t i = 0; i < plan->judge.ceiling_count; i++)
		if (get_policy(&message, &plan->judge.ceilings[i], err) < 0)
			return -1;
	get_secrets(&message, plan);
	return 0;
}

enum task_cause task_clock_deadline(const struct task_clock *clock, const struct judge *judge,
				    struct timeval *left)
{
	uint64_t timeout = clock->timeout_ms ? clock->timeout_ms : JUDGE_NO_LIMIT;
	uint64_t span = MIN(timeout, judge_limit(judge, LIMIT_LIFETIME));
	uint64_t ms = span - MIN(span, units_now_ms() - clock->started_ms);

	if (span == JUDGE_NO_LIMIT)
		return TASK_RUNNING;
	*left = *units_timeval(ms);
	return span == timeout ? TASK_TIMEOUT : TASK_LIFETIME;
}

enum task_cause task_clock_overdue(const struct task_clock *clock, const struct judge *judge)
{
	struct timeval left = { 0 };
	enum task_cause cause = task_clock_deadline(clock, judge, &left);

	return timerisset(&left) ? TASK_RUNNING : cause;
}
