#include "gateway/worker/verdict/owner.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/units.h"
#include "dns/server/server.h"

static const struct {
	uint64_t parts; /* its share is one in so many of the time */
	uint64_t least_ms; /* that a search counts for: datagrams overflow their queue meanwhile */
} kinds[OWNER_KIND_COUNT] = {
	[OWNER_FIRST_FLOW] = { 20 },
	[OWNER_CONNECTION] = { 5 },
	[OWNER_DNS] = { 5, 2 },
	[OWNER_PACKET] = { 5, 10 },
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

const struct process *owner_of(struct owners *owners, enum owner_kind kind,
			       const struct ident_question *ends)
{
	uint64_t *paid_until = &owners->paid_until_ms[kind], began = units_now_ms();
	bool answered;

	if (*paid_until > began + OWNER_BURST_MS * kinds[kind].parts)
		return NULL;
	answered = ask(owners, ends);
	*paid_until = MAX(*paid_until, began) +
		      MAX(units_now_ms() - began, kinds[kind].least_ms) * kinds[kind].parts;
	return answered && owners->answer.pid ? &owners->answer : NULL;
}

const struct process *owner_of_client(struct owners *owners, enum owner_kind kind, int fd)
{
	struct ident_question ends = { .protocol = IPPROTO_TCP };
	union ip_socket client = { 0 }, server = { 0 };

	if (getpeername(fd, &client.any, &(socklen_t){ sizeof(client) }) < 0 ||
	    getsockname(fd, &server.any, &(socklen_t){ sizeof(server) }) < 0)
		return NULL;
	ends.client = ip_from_socket(&client, &ends.client_port);
	ends.server = ip_from_socket(&server, &ends.server_port);
	return owner_of(owners, kind, &ends);
}

const struct process *owner_of_first_flow(struct owners *owners, const struct destination *to,
					  int fd)
{
	struct ip_text address = to->name.size ? (struct ip_text){ 0 } : ip_format(&to->address);
	const char *host = to->name.size ? to->name.text : address.text;

	if (map_find(&owners->hosts, host))
		return NULL;
	if (owners->hosts.count == OWNER_HOSTS_MAX)
		map_free(&owners->hosts);
	map_get(&owners->hosts, host, sizeof(host));
	return owner_of_client(owners, OWNER_FIRST_FLOW, fd);
}

const struct process *owner_of_question(struct owners *owners, const struct dns_question *question)
{
	struct ident_question ends = { .server_port = 53,
				       .server = question->server,
				       .protocol = question->tcp ? IPPROTO_TCP : IPPROTO_UDP };

	ends.client = ip_from_socket(&question->client, &ends.client_port);
	return owner_of(owners, OWNER_DNS, &ends);
}
