/*
 * A search for addresses has a track for A and one for AAAA. Any other has only the first, for its
 * type. A track asks for one name at a time, and moves on to a CNAME's target when a reply stops
 * short of it. Until it settles, its rcode is SERVFAIL.
 *
 * The search ends when both have settled or its timer runs out. The timer starts at the deadline,
 * and is brought forward once one track has a result that can stand alone.
 */
#include "dns/resolver/search.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/memory.h"
#include "base/units.h"
#include "dns/wire/addresses.h"
#include "dns/wire/timer.h"

struct track {
	struct dns_search *search;
	uint16_t type; /* 0 for a track that is not used, and counts as settled */
	struct dns_exchange *exchange; /* NULL once it has settled */
	enum dns_rcode rcode;
	uint32_t ttl;
	struct strings cnames;
	size_t address_count;
	struct ip addresses[RESOLVER_ADDRESSES_MAX];
	uint16_t record_count;
	struct buffer records;
};

struct dns_search {
	struct dns_upstream *upstream;
	struct dns_search_events events;
	struct name name;
	struct event *timer;
	uint64_t deadline_ms; /* 0 until it has begun */
	struct strings announced;
	bool forbidden; /* an announcement was refused */
	struct track v4, v6;
};

/* RFC 4074, 4: some servers deny that a name exists when it only lacks AAAA, so A decides. */
static enum dns_rcode joint_rcode(const struct dns_search *search)
{
	const struct track *v4 = &search->v4, *v6 = &search->v6;

	if (search->forbidden)
		return DNS_SERVFAIL;
	if (v4->address_count || v6->address_count)
		return DNS_NOERROR;
	if (v4->rcode != DNS_NOERROR)
		return v4->rcode;
	return v6->rcode == DNS_SERVFAIL ? DNS_SERVFAIL : DNS_NOERROR;
}

static uint32_t joint_ttl(const struct dns_search *search, const struct answer *answer)
{
	const struct track *tracks[] = { &search->v4, &search->v6 };
	uint32_t ttl = answer->address_count || answer->records.count ? RESOLVER_TTL_MAX_S
								      : RESOLVER_NEGATIVE_TTL_MAX_S;

	if (answer->rcode == DNS_SERVFAIL)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(tracks); i++) {
		const struct track *track = tracks[i];

		if (track->rcode == DNS_SERVFAIL)
			ttl = MIN(ttl, RESOLVER_PARTIAL_TTL_MAX_S);
		/* "None of this family", which often has no SOA, lasts as the other's addresses do.
		 */
		else if (track->address_count || !answer->address_count)
			ttl = MIN(ttl, track->ttl);
	}
	return ttl;
}

/* Appends the AAAA track's to the A track's. Neither family can crowd the other out. */
static void join_tracks(struct track *v4, const struct track *v6)
{
	size_t for_v6 = MIN(v6->address_count, RESOLVER_ADDRESSES_MAX / 2);

	v4->address_count = MIN(v4->address_count, RESOLVER_ADDRESSES_MAX - for_v6);
	for (size_t i = 0; i < v6->address_count; i++)
		dns_addresses_add(v4->addresses, &v4->address_count, &v6->addresses[i]);
	for (size_t i = 0; i < v6->cnames.count && v4->cnames.count < RESOLVER_CNAMES_MAX; i++)
		if (!strings_have(&v4->cnames, v6->cnames.items[i]))
			strings_add(&v4->cnames, v6->cnames.items[i]);
}

static void finish(struct dns_search *search)
{
	struct track *all = &search->v4;
	struct answer answer = { .rcode = joint_rcode(search) };
	uint32_t ttl;

	if (answer.rcode == DNS_NOERROR) {
		answer.address_count = all->address_count + search->v6.address_count;
		answer.records =
			(struct dns_records){ buffer_view(&all->records), all->record_count };
	}
	ttl = joint_ttl(search, &answer);
	join_tracks(all, &search->v6);
	answer.address_count = MIN(answer.address_count, all->address_count);
	answer.addresses = all->addresses;
	answer.cnames = (const char *const *)all->cnames.items;
	answer.cname_count = all->cnames.count;
	search->events.done(search->events.context, &answer, ttl);
}

static void finish_within(struct dns_search *search, unsigned int milliseconds)
{
	if (units_now_ms() + milliseconds < search->deadline_ms)
		dns_timer_set(search->timer, milliseconds);
}

/* Many hosts have no IPv6, so A is worth a longer wait than AAAA is. */
static void review(struct dns_search *search)
{
	const struct track *v4 = &search->v4, *v6 = &search->v6;

	if (search->forbidden || (!v4->exchange && !v6->exchange))
		finish(search);
	else if (v4->address_count || v4->rcode == DNS_NXDOMAIN)
		finish_within(search, RESOLVER_WAIT_AAAA_MS);
	else if (v6->address_count)
		finish_within(search, RESOLVER_WAIT_A_MS);
}

static void on_reply(void *context, const struct dns_reply *reply);

static void ask(struct track *track, const struct name *name)
{
	struct dns_search *search = track->search;

	if (!search->forbidden && !strings_have(&search->announced, name->text)) {
		strings_add(&search->announced, name->text);
		search->forbidden = !search->events.announce(search->events.context, name);
	}
	if (!search->forbidden)
		track->exchange =
			dns_exchange_start(search->upstream, name, track->type, on_reply, track);
}

static void absorb(struct track *track, const struct dns_reply *reply)
{
	/* This also ends a loop that spans several replies. */
	if (track->cnames.count + reply->cname_count > RESOLVER_CNAMES_MAX)
		return;
	for (size_t i = 0; i < reply->cname_count; i++)
		strings_add(&track->cnames, reply->cnames[i].text);
	track->ttl = MIN(track->ttl, reply->ttl);
	if (reply->unfinished) {
		ask(track, &reply->cnames[reply->cname_count - 1]);
		return;
	}
	track->rcode = reply->rcode;
	track->address_count = reply->address_count;
	memcpy(track->addresses, reply->addresses, sizeof(track->addresses));
	track->record_count = reply->record_count;
	buffer_add(&track->records, reply->records, reply->records_size);
}

static void on_reply(void *context, const struct dns_reply *reply)
{
	struct track *track = context;

	dns_exchange_free(take_pointer(&track->exchange));
	if (reply)
		absorb(track, reply);
	if (!track->exchange)
		review(track->search);
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
	struct dns_search *search = context;

	if (search->deadline_ms) {
		finish(search);
		return;
	}
	search->deadline_ms = units_now_ms() + RESOLVER_DEADLINE_MS;
	dns_timer_set(search->timer, RESOLVER_DEADLINE_MS);
	ask(&search->v4, &search->name);
	if (search->v6.type)
		ask(&search->v6, &search->name);
	review(search);
}

struct dns_search *dns_search_start(struct dns_upstream *upstream, const struct name *name,
				    uint16_t type, const struct dns_search_events *events)
{
	struct dns_search *search = mem_alloc(sizeof(*search));

	search->upstream = upstream;
	search->events = *events;
	search->name = *name;
	search->v4 = (struct track){ search, type, .rcode = DNS_SERVFAIL, .ttl = UINT32_MAX };
	search->v6 = (struct track){ search, .rcode = DNS_NOERROR, .ttl = UINT32_MAX };
	if (type == DNS_ADDRESSES) {
		search->v6 = search->v4;
		search->v4.type = DNS_TYPE_A;
		search->v6.type = DNS_TYPE_AAAA;
	}
	search->timer = mem_check(evtimer_new(upstream->transport.base, on_timer, search));
	dns_timer_fire(search->timer);
	return search;
}

static void track_free(struct track *track)
{
	dns_exchange_free(track->exchange);
	strings_free(&track->cnames);
	buffer_free(&track->records);
}

void dns_search_free(struct dns_search *search)
{
	track_free(&search->v4);
	track_free(&search->v6);
	strings_free(&search->announced);
	event_free(search->timer);
	free(search);
}
