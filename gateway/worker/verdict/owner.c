#include "gateway/worker/verdict/owner.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "dns/server/server.h"

static const struct {
	uint64_t parts; /* its share is one in so many of the time */
	uint64_t least_ms; /* that a search counts for: datagrams overflow their queue meanwhile */
} kinds[OWNER_KIND_COUNT] = {
	[OWNER_FIRST_FLOW] = { 20 }, [OWNER_CONNECTION] = { 5 },   [OWNER_DNS] = { 5, 2 },
	[OWNER_PACKET] = { 20, 10 }, [OWNER_RESERVE] = { 20, 10 },
};

static bool receive(struct owners *owners, int flags)
{
	return TEMP_FAILURE_RETRY(recv(owners->ident, &owners->answer, sizeof(owners->answer),
				       flags)) == sizeof(owners->answer);
}

/* Only one question is ever open, so an answer cannot be taken for another's. */
static bool ask(struct owners *owners, const struct ident_question *ends)
{
	if ((owners->late && !receive(owners, MSG_DONTWAIT)) ||
	    send(owners->ident, ends, sizeof(*ends), MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		return false;
	owners->late = !receive(owners, 0);
	return !owners->late;
}

static bool is_first(struct owners *owners, enum owner_kind kind, const struct destination *to)
{
	struct ip_text address = to->name.size ? (struct ip_text){ 0 } : ip_format(&to->address);
	struct {
		const char *key;
		bool seen[OWNER_KIND_COUNT];
	} * host;

	if (owners->hosts.count > OWNER_HOSTS_MAX)
		map_free(&owners->hosts);
	host = map_get(&owners->hosts, to->name.size ? to->name.text : address.text, sizeof(*host));
	if (host->seen[kind])
		return false;
	return host->seen[kind] = true;
}

static bool has_time(const struct owners *owners, enum owner_kind kind, uint64_t now)
{
	return owners->paid_until_ms[kind] <= now + OWNER_BURST_MS * kinds[kind].parts;
}

const struct process *owner_of(struct owners *owners, enum owner_kind kind,
			       const struct destination *to, const struct ident_question *ends)
{
	uint64_t began = units_now_ms(), *paid_until;
	bool answered;

	if (!has_time(owners, kind, began)) {
		if (!has_time(owners, OWNER_RESERVE, began) || !is_first(owners, kind, to))
			return NULL;
		kind = OWNER_RESERVE;
	}
	paid_until = &owners->paid_until_ms[kind];
	answered = ask(owners, ends);
	*paid_until = MAX(*paid_until, began) +
		      MAX(units_now_ms() - began, kinds[kind].least_ms) * kinds[kind].parts;
	return answered && owners->answer.pid ? &owners->answer : NULL;
}

const struct process *owner_of_client(struct owners *owners, enum owner_kind kind,
				      const struct destination *to, int fd)
{
	struct ident_question ends = { .protocol = IPPROTO_TCP };
	union ip_socket client = { 0 }, server = { 0 };

	if ((kind == OWNER_FIRST_FLOW && !is_first(owners, kind, to)) ||
	    getpeername(fd, &client.any, &(socklen_t){ sizeof(client) }) < 0 ||
	    getsockname(fd, &server.any, &(socklen_t){ sizeof(server) }) < 0)
		return NULL;
	ends.client = ip_from_socket(&client, &ends.client_port);
	ends.server = ip_from_socket(&server, &ends.server_port);
	return owner_of(owners, kind, to, &ends);
}

const struct process *owner_of_question(struct owners *owners, const struct dns_question *question)
{
	struct ident_question ends = { .server_port = 53,
				       .server = question->server,
				       .protocol = question->tcp ? IPPROTO_TCP : IPPROTO_UDP };

	ends.client = ip_from_socket(&question->client, &ends.client_port);
	return owner_of(
		owners, OWNER_DNS,
		&(struct destination){ .name = question->name, .address = question->server },
		&ends);
}
