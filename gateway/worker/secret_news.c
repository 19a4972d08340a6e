#include "gateway/worker/secret_news.h"

static uint8_t read_number(const struct proxy *proxy, struct cursor *message)
{
	uint8_t number;

	if (!cursor_u8(message, &number) || number >= proxy->secrets->count)
		abort();
	return number;
}

static void add_record(struct proxy *proxy, const char *name, const char *cause, const char *detail)
{
	auto_record struct record record = { "secret" };

	record_texts(&record, "secrets", &name, 1);
	record_text(&record, "cause", cause);
	record_text(&record, "detail", detail);
	log_add(proxy->log, &record);
}

void secret_news_value(struct proxy *proxy, struct secrets *secrets, struct cursor message)
{
	struct secret *secret = &secrets->items[read_number(proxy, &message)];

	if (!secret_replace(secret, message))
		return;
	if (proxy->echoes.needles)
		needles_renew(proxy->echoes.needles, secrets);
	add_record(proxy, secret->name, "replaced", NULL);
}

void secret_news_failure(struct proxy *proxy, struct cursor message, struct buffer *masked)
{
	const struct secret *secret = &proxy->secrets->items[read_number(proxy, &message)];
	struct cursor why;

	if (!cursor_until(&message, '\0', &why))
		abort();
	add_record(proxy, secret->name, "failed", (const char *)why.data);
	log_flush(proxy->log);
	if (!proxy->echoes.needles)
		proxy->echoes.needles = needles_new(proxy->secrets);
	masker_apply(&(struct masker){ proxy->echoes.needles, ~(secret_set)0 }, message, masked);
}
