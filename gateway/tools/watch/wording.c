#include "gateway/tools/watch/wording.h"

#include <pwd.h>

#include "base/memory.h"
#include "base/text.h"
#include "base/units.h"

void wording_add_text(struct buffer *out, const json_t *object, const char *key)
{
	const char *text = json_get_text(object, key);

	text_add_printable(out, cursor_of_text(text ? text : "?"));
}

static void add_member(struct buffer *out, const char *before, const json_t *object,
		       const char *key)
{
	if (!json_object_get(object, key))
		return;
	buffer_add_text(out, before);
	wording_add_text(out, object, key);
}

/* What the sandbox chose freely comes last, where it can neither hide nor pass for the rest. */
void wording_add_question(struct buffer *out, const json_t *question)
{
	const json_t *process = json_object_get(question, "process");
	json_int_t seconds = json_get_integer(question, "left_ms") / 1000;

	add_member(out, "", question, "task");
	add_member(out, "  ", question, "target");
	buffer_printf(out, "  %lld waiting, %lld%s left", json_get_integer(question, "waiting"),
		      seconds < 120 ? seconds : (seconds + 59) / 60, seconds < 120 ? "s" : "m");
	if (process)
		buffer_printf(out, "  pid %lld", json_get_integer(process, "pid"));
	add_member(out, " ", process, "exe");
	add_member(out, "  ", question, "method");
	add_member(out, " ", question, "path");
	if (json_get_integer(question, "query_bytes"))
		buffer_printf(out, "?(%lld bytes)", json_get_integer(question, "query_bytes"));
}

void wording_add_warning(struct buffer *out, const json_t *warning)
{
	add_member(out, "warning: ", warning, "code");
	add_member(out, ": ", warning, "message");
}

void wording_add_outcome(struct buffer *out, const char *target, const json_t *reply)
{
	add_member(out, "", reply, "error");
	add_member(out, "", reply, "note");
	if (!json_object_get(reply, "decision"))
		return;
	wording_add_text(out, reply, "decision");
	buffer_printf(out, " %s%s", target, json_object_get(reply, "once") ? " once" : "");
	add_member(out, " until ", reply, "until");
	buffer_printf(out, " (%lld waiting)", json_get_integer(reply, "waiting"));
}

json_t *wording_answer(const char *command, uint64_t for_ms, bool once)
{
	const struct passwd *user = getpwuid(getuid());
	const char *sudo = getuid() ? NULL : getenv("SUDO_USER");
	auto_free char *name = user ? mem_strdup(user->pw_name) : mem_printf("uid %u", getuid());
	auto_free char *by = sudo ? mem_printf("%s as %s", sudo, name) : mem_strdup(name);

	return mem_check(json_pack("{ss so sI sb}", "command", command, "by", json_of_text(by),
				   "for_ms", (json_int_t)for_ms, "once", once));
}

void wording_add_destination(struct buffer *out, const json_t *flow)
{
	const char *key = json_get_text(flow, "host") ? "host" : "address";
	bool brackets = strchr(json_get_text(flow, key) ?: "", ':');

	buffer_add_text(out, json_get_text(flow, "via") ? "inbound " : "");
	buffer_add_text(out, brackets ? "[" : "");
	wording_add_text(out, flow, key);
	buffer_printf(out, "%s:%lld", brackets ? "]" : "", json_get_integer(flow, "port"));
}

void wording_add_bytes(struct buffer *out, const json_t *object)
{
	buffer_printf(out, "%s sent, %s received",
		      units_format_size((uint64_t)json_get_integer(object, "sent")).text,
		      units_format_size((uint64_t)json_get_integer(object, "received")).text);
}
