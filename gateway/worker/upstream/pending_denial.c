#include "gateway/worker/upstream/pending_denial.h"

#include <sys/param.h>

#include "base/units.h"
#include "gateway/http/request.h"
#include "gateway/shared/request_record.h"

#define PLACES 256 /* for each reason; destinations that hash alike share an allowance */
#define KNOWN_MAX 4096
/* What the rest of a denial's record may take, within the size that still folds. */
#define FACTS_ROOM 256

struct refusal {
	struct record facts;
	struct denial denial;
	char *rule;
};

struct refusal *refusal_new(const struct record *facts, const struct denial *denial)
{
	struct refusal *refusal = mem_alloc(sizeof(*refusal));

	*refusal = (struct refusal){ { facts->event, facts->flow }, *denial };
	record_members(&refusal->facts, facts);
	refusal->denial.rule = refusal->rule = denial->rule ? mem_strdup(denial->rule) : NULL;
	return refusal;
}

static bool lacks_request_line(struct cursor sent)
{
	struct cursor line = sent;

	cursor_accept(&line, "\r\n");
	return sent.size < HTTP_HEAD_MAX && http_sniff(sent) != PARSE_INVALID &&
	       !memchr(line.data, '\n', line.size);
}

bool refusal_awaits_request(struct peer *client)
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
static bool may_describe(const struct refusal *refusal, const struct record *request)
{
	static uint64_t spent_until[REASON_COUNT][PLACES];
	static uint32_t known[KNOWN_MAX];
	uint32_t place = hash_of(2166136261, buffer_view(&refusal->facts.members));
	uint32_t whole = hash_of(place, buffer_view(&request->members));
	uint64_t *until = &spent_until[refusal->denial.reason][place % PLACES];
	uint64_t now = units_now_ms() / (1000 / REFUSAL_RATE);

	if (known[whole % KNOWN_MAX] == whole)
		return true;
	if (*until >= now + REFUSAL_BURST)
		return false;
	*until = MAX(*until, now) + 1;
	if (refusal->facts.members.size + request->members.size + FACTS_ROOM <= FOLD_KEY_MAX)
		known[whole % KNOWN_MAX] = whole;
	return true;
}

/* The request line is enough, whatever follows it. */
static void add_request(struct refusal *refusal, const struct destination *to, struct cursor sent)
{
	auto_record struct record record = { 0 };
	struct http_request request;

	if (!http_parse_request_line(sent, &request))
		return;
	record_bytes(&record, "method", request.method);
	request_record_target(&record, &request, to);
	if (may_describe(refusal, &record))
		record_members(&refusal->facts, &record);
}

void refusal_log(struct refusal *refusal, struct proxy *proxy, const struct destination *to,
		 struct cursor sent)
{
	if (!refusal)
		return;
	if (sent.size)
		add_request(refusal, to, sent);
	attempt_deny(proxy, &refusal->facts, &refusal->denial, to, NULL);
	record_free(&refusal->facts);
	free(refusal->rule);
	free(refusal);
}
