/* Every limit and timer of dns/. docs/limits.md and docs/dns.md say what happens past each. */
#pragma once

/* The sandbox's server */
#define DNS_QUERY_SIZE_MAX 1232
#define DNS_BATCH_MAX 16 /* messages, or new clients, from one socket in one wake-up */
#define DNS_DRAIN_BATCHES_MAX 2048 /* from one socket at the end: more than any backlog holds */
#define DNS_CLIENT_DRAIN_MAX 4096 /* messages from one client then; the rest count as one */
#define DNS_CLIENTS_MAX 256
#define DNS_CLIENT_PENDING_MAX 16
#define DNS_CLIENT_IDLE_MS 10000
#define DNS_ACCEPT_PAUSE_MS 100
#define DNS_TTL_MAX_S 30 /* of the records that it gives */

/* Stand-ins */
#define STANDIN_NAMES_MAX 65536
#define STANDIN_TEXT_BYTES_MAX (4 << 20)

/* One answer */
#define RESOLVER_ADDRESSES_MAX 32
#define RESOLVER_CNAMES_MAX 8
#define RESOLVER_RECORD_BYTES_MAX 8192 /* of any other type */

/* Upstream */
#define RESOLVER_SERVERS_MAX 8
#define RESOLVER_NAMES_MAX 512 /* in flight */
#define RESOLVER_LOOKUPS_MAX 8192 /* waiting for those names */
#define RESOLVER_RECORDS_MAX 1024 /* in one reply */
#define RESOLVER_UDP_SIZE 1232 /* offered with EDNS: it fits IPv6's least MTU */
#define RESOLVER_TCP_BYTES_MAX (1 << 20) /* of all replies that are arriving by TCP */
#define RESOLVER_EDNS_TRIES 2 /* left unanswered by a server, before it is asked without */
#define RESOLVER_RETRY_MS 700
#define RESOLVER_DEADLINE_MS 4000 /* musl gives up, and glibc asks again, at 5 s */
#define RESOLVER_WAIT_AAAA_MS 250 /* once A is settled */
#define RESOLVER_WAIT_A_MS 1600 /* once AAAA has addresses: time for two retries */
#define RESOLVER_PASS_OVER_MS 10000 /* how long a silent server loses its first place */

/* The cache */
#define RESOLVER_CACHE_BYTES_MAX (2 << 20)
#define RESOLVER_TTL_MAX_S 3600
#define RESOLVER_NEGATIVE_TTL_MAX_S 60
#define RESOLVER_PARTIAL_TTL_MAX_S 10 /* when only one of A and AAAA was answered */
