#include "gateway/worker/upstream/pending_denial.h"

#include <sys/param.h>

#include "base/units.h"
#include "gateway/http/request.h"
#include "gateway/shared/log/request_record.h"

#define PLACES 256 /* for each reason; destinations that hash alike share an allowance */
#define KNOWN_MAX 4096
/* What the rest of a denial's record may take, within the size that still folds. */
#define FACTS_ROOM 256

struct pending_denial {
	struct record facts;
	struct denial denial;
	struct process process;
	char *rule;
};

struct pending_denial *pending_denial_new(const struct record *facts, const struct denial *denial)
{
	struct pending_denial *pending_denial = mem_alloc(sizeof(*pending_denial));

	*pending_denial = (struct pending_denial){ { facts->event, facts->flow }, *denial };
	record_members(&pending_denial->facts, facts);
	if (facts->process)
		pending_denial->process = *facts->process;
	pending_denial->facts.process = &pending_denial->process;
	pending_denial->denial.rule = pending_denial->rule =
		denial->rule ? mem_strdup(denial->rule) : NULL;
	return pending_denial;
}

static bool lacks_request_line(struct cursor sent)
{
	struct cursor line = sent;

	cursor_accept(&line, "\r\n");
	return sent.size < HTTP_HEAD_MAX && http_sniff(sent) != PARSE_INVALID &&
	       !memchr(line.data, '\n', line.size);
}

bool pending_denial_awaits_request(struct peer *client)
{
	enum io io = IO_DONE;

	while (io == IO_DONE && lacks_request_line(buffer_view(&client->in)))
		io = peer_fill(client);
	return io == IO_WAIT;
}

/* FNV-1a. A collision that is crafted moves a little allowance, and changes no count. */
static uint32_t hash_of(uint32_t hash, struct cursor bytes)
{
	uint8_t byte;

	while (cursor_u8(&bytes, &byte))
		hash = (hash ^ byte) * 16777619;
	return hash;
}

/*
 * Requests that differ do not fold. Unrationed, a crawl of one denied host would use up the log's
 * lines, and its attempts would end in a `gap` that names no host. A repeat folds, so it is free.
 */
static bool may_describe(const struct pending_denial *pending_denial, const struct record *request)
{
	static uint64_t spent_until[REASON_COUNT][PLACES];
	static uint32_t known[KNOWN_MAX];
	uint32_t place = hash_of(2166136261, buffer_view(&pending_denial->facts.members));
	uint32_t whole = hash_of(place, buffer_view(&request->members));
	uint64_t *until = &spent_until[pending_denial->denial.reason][place % PLACES];
	uint64_t now = units_now_ms() / (1000 / PENDING_DENIAL_RATE);

	if (known[whole % KNOWN_MAX] == whole)
		return true;
	if (*until >= now + PENDING_DENIAL_BURST)
		return false;
	*until = MAX(*until, now) + 1;
	if (pending_denial->facts.members.size + request->members.size + FACTS_ROOM <=
	    COALESCER_KEY_MAX)
		known[whole % KNOWN_MAX] = whole;
	return true;
}

/* The request line is enough, whatever follows it. */
static void add_request(struct pending_denial *pending_denial, const struct destination *to,
			struct cursor sent)
{
	auto_record struct record record = { 0 };
	struct http_request request;

	if (!http_parse_request_line(sent, &request))
		return;
	record_bytes(&record, "method", request.method);
	request_record_target(&record, &request, to);
	if (may_describe(pending_denial, &record))
		record_members(&pending_denial->facts, &record);
}

void pending_denial_log(struct pending_denial *pending_denial, struct proxy *proxy,
			const struct destination *to, struct cursor sent)
{
	if (!pending_denial)
		return;
	if (sent.size)
		add_request(pending_denial, to, sent);
	attempt_deny(proxy, &pending_denial->facts, &pending_denial->denial, to, NULL);
	record_free(&pending_denial->facts);
	free(pending_denial->rule);
	free(pending_denial);
}
