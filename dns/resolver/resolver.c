/*
 * Look-ups of one name and type wait on one job, which runs one search. A job lasts until its
 * search ends, even if nobody waits any more, so cancelling look-ups cannot get more queries past
 * the limit.
 */
#include "dns/resolver/resolver.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/memory.h"
#include "base/set.h"
#include "base/units.h"
#include "dns/resolver/cache.h"
#include "dns/resolver/hosts.h"
#include "dns/resolver/search.h"

/* Of a job, and of its answer in the cache. */
struct key {
	char text[NAME_SIZE_MAX + sizeof("/65535")];
};

struct job {
	const char *key_text; /* first, for the set of jobs */
	struct resolver *resolver;
	struct key key;
	uint16_t type;
	struct name name;
	unsigned int generation;
	struct dns_search *search;
	TAILQ_HEAD(, lookup) lookups;
};

struct lookup {
	TAILQ_ENTRY(lookup) link;
	struct job *job;
	resolver_answer_fn *done;
	void *context;
};

struct resolver {
	struct dns_upstream upstream;
	struct dns_hosts hosts;
	struct dns_cache cache;
	unsigned int generation; /* counts the times that the cache was emptied */
	struct set jobs;
	size_t job_count, lookup_count;
	resolver_announce_fn *announce;
	void *context;
};

static struct key key_of(const struct name *name, uint16_t type)
{
	struct key key;

	memcpy(key.text, name->text, sizeof(name->text));
	if (type != DNS_ADDRESSES)
		snprintf(key.text + name->size, sizeof(key.text) - name->size, "/%u", type);
	return key;
}

struct resolver *resolver_new(struct event_base *base, struct dns_uplink uplink,
			      resolver_announce_fn *announce, void *context)
{
	struct resolver *resolver = mem_alloc(sizeof(*resolver));

	resolver->upstream.transport.base = base;
	resolver->upstream.transport.uplink = uplink;
	resolver->announce = announce;
	resolver->context = context;
	dns_cache_init(&resolver->cache);
	return resolver;
}

static void job_free(void *entry)
{
	struct job *job = entry;

	while (!TAILQ_EMPTY(&job->lookups))
		resolver_cancel(TAILQ_FIRST(&job->lookups));
	dns_search_free(job->search);
	free(job);
}

void resolver_abandon(struct resolver *resolver)
{
	set_clear(&resolver->jobs, job_free);
	resolver->job_count = 0;
}

void resolver_free(struct resolver *resolver)
{
	if (!resolver)
		return;
	resolver_abandon(resolver);
	dns_cache_clear(&resolver->cache);
	dns_hosts_clear(&resolver->hosts);
	free(resolver);
}

static void forget_answers(struct resolver *resolver)
{
	dns_cache_clear(&resolver->cache);
	resolver->generation++;
}

void resolver_set_servers(struct resolver *resolver, const union ip_socket *servers, size_t count)
{
	struct dns_upstream *upstream = &resolver->upstream;

	upstream->server_count = MIN(count, RESOLVER_SERVERS_MAX);
	for (size_t i = 0; i < upstream->server_count; i++)
		upstream->servers[i] = servers[i];
	upstream->preferred = 0;
	forget_answers(resolver);
}

void resolver_set_hosts(struct resolver *resolver, struct cursor hosts_file)
{
	dns_hosts_load(&resolver->hosts, hosts_file);
	forget_answers(resolver);
}

const struct answer *resolver_known(struct resolver *resolver, const struct name *name,
				    uint16_t type)
{
	const struct answer *answer =
		type == DNS_ADDRESSES ? dns_hosts_find(&resolver->hosts, name) : NULL;

	return answer ? answer
		      : dns_cache_get(&resolver->cache, key_of(name, type).text, units_now_ms());
}

static bool on_announce(void *context, const struct name *sent)
{
	struct job *job = context;

	return job->resolver->announce(job->resolver->context, sent, &job->name, job->type);
}

/* The job leaves the index first, so a callback that looks the name up again starts a new one. */
static void on_done(void *context, const struct answer *answer, uint32_t ttl)
{
	struct job *job = context;
	struct resolver *resolver = job->resolver;

	set_remove(&resolver->jobs, job, set_by_text);
	resolver->job_count--;
	if (ttl && job->generation == resolver->generation)
		dns_cache_put(&resolver->cache, job->key.text, answer,
			      units_now_ms() + ttl * 1000ULL);
	while (!TAILQ_EMPTY(&job->lookups)) {
		struct lookup lookup = *TAILQ_FIRST(&job->lookups);

		resolver_cancel(TAILQ_FIRST(&job->lookups));
		lookup.done(lookup.context, answer);
	}
	job_free(job);
}

static struct job *job_start(struct resolver *resolver, const struct name *name, uint16_t type)
{
	struct job *job = mem_alloc(sizeof(*job));
	struct dns_search_events events = { on_announce, on_done, job };

	job->resolver = resolver;
	job->key = key_of(name, type);
	job->key_text = job->key.text;
	job->name = *name;
	job->type = type;
	job->generation = resolver->generation;
	TAILQ_INIT(&job->lookups);
	job->search = dns_search_start(&resolver->upstream, name, type, &events);
	set_add(&resolver->jobs, job, set_by_text);
	resolver->job_count++;
	return job;
}

struct lookup *resolver_lookup(struct resolver *resolver, const struct name *name, uint16_t type,
			       resolver_answer_fn *done, void *context)
{
	const struct key key = key_of(name, type);
	struct job *job = set_find(&resolver->jobs, &(const char *){ key.text }, set_by_text);
	struct lookup *lookup;

	if (resolver->lookup_count == RESOLVER_LOOKUPS_MAX ||
	    (!job && resolver->job_count == RESOLVER_NAMES_MAX))
		return NULL;
	lookup = mem_alloc(sizeof(*lookup));
	lookup->job = job ? job : job_start(resolver, name, type);
	lookup->done = done;
	lookup->context = context;
	TAILQ_INSERT_TAIL(&lookup->job->lookups, lookup, link);
	resolver->lookup_count++;
	return lookup;
}

void resolver_cancel(struct lookup *lookup)
{
	TAILQ_REMOVE(&lookup->job->lookups, lookup, link);
	lookup->job->resolver->lookup_count--;
	free(lookup);
}
