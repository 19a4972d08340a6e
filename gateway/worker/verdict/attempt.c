#include "gateway/worker/verdict/attempt.h"

#include <sys/param.h>

#include "gateway/worker/verdict/hint.h"

#define RAW_MAX 256

struct denial attempt_allow(struct proxy *proxy, const struct record *facts,
			    const struct verdict *verdict)
{
	auto_record struct record record = { facts->event, facts->flow };

	record_text(&record, "verdict", "allow");
	record_members(&record, facts);
	record_text(&record, "rule", verdict->rule);
	record_flag(&record, "audit", verdict->audit);
	process_record(&record, facts->process);
	record_flag(&record, "approved", verdict->asks);
	if (!log_add(proxy->log, &record))
		return denial_at_limit(judge_limit_name(LIMIT_LOG));
	proxy->tally.allowed++;
	return (struct denial){ REASON_NONE };
}

static void log_denial(struct proxy *proxy, const struct record *facts, const struct denial *denial,
		       const struct destination *to)
{
	auto_record struct record record = { facts->event, facts->flow };

	record_text(&record, "verdict", "deny");
	record_text(&record, "reason", reason_name(denial->reason));
	record_members(&record, facts);
	record_text(&record, "rule", denial->rule);
	record_text(&record, "limit", denial->limit);
	record_text(&record, "detail", denial->detail);
	record.aimed_at = to;
	record.process = facts->process;
	coalescer_add_denial(proxy->coalescer, &record, denial->reason);
}

void attempt_deny(struct proxy *proxy, const struct record *facts, const struct denial *denial,
		  const struct destination *to, const struct judged_request *request)
{
	log_denial(proxy, facts, denial, to);
	hint_denial(proxy, denial, to, request, 1);
}

void attempt_deny_inbound(struct proxy *proxy, const struct record *facts,
			  const struct denial *denial, const struct destination *client)
{
	log_denial(proxy, facts, denial, client);
	hint_inbound_denial(proxy, denial, client->port);
}

void attempt_add_raw(struct record *record, struct cursor raw)
{
	record_hex(record, "raw_hex", cursor_of(raw.data, MIN(raw.size, RAW_MAX)));
}

struct destination_text attempt_target(const struct destination *to)
{
	if (!to || (!to->name.size && !to->address.family))
		return (struct destination_text){ "(unnamed)" };
	return destination_format(to);
}
