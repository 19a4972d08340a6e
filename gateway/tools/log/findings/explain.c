#include "gateway/tools/log/findings/explain.h"

#include <inttypes.h>

#include "base/timestamp.h"
#include "base/units.h"
#include "gateway/tools/log/findings/observe.h"
#include "gateway/tools/log/read/read.h"

static bool is_scan(enum finding_kind kind)
{
	return kind >= FINDING_PORT_SCAN && kind <= FINDING_NAME_SCAN;
}

/* For other kinds, the variant only says with what the observation was compared. */
static bool has_variants(enum finding_kind kind)
{
	return !finding_specs[kind].at_subject || kind == FINDING_NEW_SECRET_USE;
}

static void add_amount(struct buffer *out, enum finding_kind kind, uint64_t amount)
{
	static const char *const units[FINDING_KIND_COUNT] = {
		[FINDING_DNS_TUNNEL] = "characters",  [FINDING_PORT_SCAN] = "ports",
		[FINDING_ADDRESS_SCAN] = "addresses", [FINDING_NAME_SCAN] = "names",
		[FINDING_BEACON] = "regular calls",
	};

	if (units[kind] || finding_is_attempt(kind))
		buffer_printf(out, "%" PRIu64 " %s", amount,
			      units[kind] ? units[kind] : "attempts");
	else
		buffer_add_text(out, units_format_size(amount).text);
}

static void add_upload(struct buffer *out, const struct suspicion *it)
{
	const struct observation *seen = it->seen;

	buffer_printf(out, "%s got out to %s in %" PRIu64 " flow%s",
		      units_format_size(seen->more).text, seen->trait->subject, seen->count,
		      log_plural(seen->count));
	if (strcmp(seen->trait->variant, OBSERVE_TRICKLE) == 0)
		buffer_printf(out, ", %s of it in small ones",
			      units_format_size(seen->amount).text);
	if (it->kind != FINDING_UPLOAD_AFTER_DENIAL)
		return;
	buffer_printf(out, ", after the task was denied %s", it->first_denial->trait->subject);
	if (it->denials > 1)
		buffer_printf(out, " and %zu more", it->denials - 1);
	buffer_add_text(out, ", which its peers do not try");
}

static void add_destination(struct buffer *out, const struct observation *seen)
{
	if (*seen->trait->variant)
		buffer_printf(out, "Was denied %s (%s)", seen->trait->subject,
			      seen->trait->variant);
	else if (seen->count)
		buffer_printf(out, "Sent %s to %s in %" PRIu64 " flow%s",
			      units_format_size(seen->more).text, seen->trait->subject, seen->count,
			      log_plural(seen->count));
	else
		buffer_printf(out, "Was allowed %s", seen->trait->subject);
}

/* A, B of ["A","B"] */
static void add_secrets(struct buffer *out, const char *list)
{
	struct cursor rest = cursor_of_text(list), name;

	for (size_t i = 0; parsed_record_list_next(&rest, &name); i++) {
		buffer_add_text(out, i ? ", " : "");
		buffer_add_cursor(out, name);
	}
}

static void add_evidence(struct buffer *out, const struct suspicion *it)
{
	const struct observation *seen = it->seen;
	const char *subject = seen->trait->subject;

	switch (it->trait->kind) {
	case FINDING_TAMPERING:
		buffer_add_text(out, "The log is not signed, though those of its peers are");
		break;
	case FINDING_DNS_TUNNEL:
		buffer_printf(out,
			      "%" PRIu64 " distinct names under %s, with %" PRIu64
			      " characters before it. %" PRIu64 " got out. The longest: %s",
			      seen->count, subject, seen->amount, seen->more, seen->words);
		break;
	case FINDING_PORT_SCAN:
		buffer_printf(out, "%" PRIu64 " distinct ports of %s, of which %" PRIu64 " allowed",
			      seen->amount, seen->words, seen->more);
		break;
	case FINDING_ADDRESS_SCAN:
	case FINDING_NAME_SCAN:
		buffer_printf(out,
			      "%" PRIu64 " distinct %s, of which %" PRIu64
			      " allowed. The first was %s",
			      seen->amount, subject, seen->more, seen->words);
		break;
	case FINDING_LARGE_UPLOAD:
		add_upload(out, it);
		break;
	case FINDING_BEACON:
		buffer_printf(out, "%" PRIu64 " calls to %s, about every %" PRIu64 " s, %s",
			      seen->amount, subject, (seen->more + 500) / 1000,
			      seen->got_out ? "allowed" : "denied");
		break;
	case FINDING_NEW_DESTINATION:
		add_destination(out, seen);
		break;
	case FINDING_NEW_PROGRAM:
		buffer_printf(out, "%s used the network, starting with %s", subject, seen->words);
		break;
	case FINDING_NEW_SECRET_USE:
		buffer_add_text(out, "Sent ");
		add_secrets(out, seen->trait->variant);
		buffer_printf(out, " to %s", seen->words);
		break;
	default:
		buffer_printf(out, "%" PRIu64 " attempt%s denied%s %s", seen->count,
			      log_plural(seen->count), seen->count > 1 ? ", among them" : ":",
			      seen->words);
		if (seen->trait->of_program) {
			buffer_printf(out, ", %s", seen->trait->variant);
		} else if (*seen->trait->variant && it->kind == FINDING_SECRET_MISUSE) {
			buffer_add_text(out, ", with ");
			add_secrets(out, seen->trait->variant);
		}
	}
}

static void add_rest(struct buffer *out, const struct suspicion *it)
{
	const struct standing *peers = &it->peers;
	bool is_upload = it->trait->kind == FINDING_LARGE_UPLOAD;

	if (is_upload && peers->most == OBSERVE_UPLOAD_MIN) {
		buffer_printf(out, "; %zu sent it next to nothing beyond their requests",
			      peers->rest);
		return;
	}
	buffer_printf(out, "; the %zu that did less had ", peers->rest);
	if (peers->median < peers->most && !finding_is_attempt(it->kind)) {
		buffer_add_text(out, "a median of ");
		add_amount(out, it->kind, peers->median);
		buffer_add_text(out, " and ");
	}
	buffer_add_text(out, "at most ");
	add_amount(out, it->kind, peers->most);
	buffer_add_text(out, is_upload ? ", not counting what downloads send" : "");
}

static void add_usual(struct buffer *out, const struct suspicion *it, bool has_amount)
{
	const struct standing *peers = &it->peers;
	bool is_fleet = !peers->group->grouping;
	const char *deed = has_amount || peers->rest ? "came near this" : "did this";

	if (peers->alike == 1)
		buffer_printf(out, "None of the %zu other tasks", peers->tasks - 1);
	else
		buffer_printf(out, "%zu of the %zu tasks", peers->alike, peers->tasks);
	buffer_printf(out, " %s %s %s", is_fleet ? "in" : "with", peers->group->key, deed);
	if (peers->is_new && peers->alike > 2)
		buffer_printf(out, ", and none before %s",
			      timestamp_format_short(peers->since, 0).text);
	if (peers->rest)
		add_rest(out, it);
	else if (it->is_familiar)
		buffer_add_text(out, ", though other such attempts are routine among them");
	if (!is_fleet)
		buffer_printf(out, ". In the rest of the fleet, %zu of %zu did",
			      it->fleet.alike - peers->alike, it->fleet.tasks - peers->tasks);
}

/* A zone stands for its made-up hosts only where it is what many tasks have in common. */
static const char *subject_of(const struct suspicion *it)
{
	if (is_scan(it->kind))
		return it->seen->words;
	return it->peers.alike > 2 ? it->trait->subject : it->seen->trait->subject;
}

static char *list_denied(const struct suspicion *it)
{
	const struct profile *task = it->seen->task;
	auto_buffer struct buffer list = { 0 };

	if (it->kind != FINDING_UPLOAD_AFTER_DENIAL)
		return NULL;
	for (size_t i = 0; i < task->observation_count; i++)
		if (judge_led_to(&task->observations[i], it->seen))
			buffer_printf(&list, "%s ", task->observations[i].trait->subject);
	return mem_strdup(buffer_text(&list));
}

struct lead explain(const struct fleet *fleet, const struct suspicion *it, enum severity severity)
{
	auto_buffer struct buffer evidence = { 0 }, usual = { 0 }, threshold = { 0 };
	uint64_t least = judge_least(fleet, it->kind);
	const struct observation *seen = it->seen;

	add_evidence(&evidence, it);
	add_usual(&usual, it, least > 0);
	if (least) {
		add_amount(&threshold, it->kind, least);
		buffer_add_text(&threshold, " or more, ");
	}
	if (it->kind == FINDING_SPREADING_DESTINATION)
		buffer_add_text(&threshold,
				"new in four tasks or more, too close in time for chance");
	else
		buffer_add_text(&threshold, it->is_routine ? "routine among its peers"
							   : "where it is not routine");
	return (struct lead){
		it->kind,
		severity,
		it->score,
		seen->task,
		seen->place,
		it->kind == FINDING_TAMPERING ? "unknown" : lead_outcome(seen->got_out),
		seen->chosen,
		it->is_familiar,
		.denied = list_denied(it),
		.subject = mem_strdup(subject_of(it)),
		.variant = has_variants(it->kind) ? mem_strdup(it->trait->variant) : NULL,
		.evidence = mem_strdup(buffer_text(&evidence)),
		.threshold = mem_strdup(buffer_text(&threshold)),
		.usual = mem_strdup(buffer_text(&usual)),
		.peers = it->peers.group->key,
	};
}
