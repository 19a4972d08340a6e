/* Hosts as people write them, with ports or as a URL: in rules, `expect` and `policy explain`. */
#pragma once

#include "policy/decision.h"
#include "policy/terms/path.h"
#include "policy/terms/ports.h"

/* One attempt to put to a policy. */
struct target {
	struct destination destination;
	char method[METHOD_SIZE_MAX + 1]; /* empty if only the connection is in question */
	char *path;
	struct overrides overrides; /* from the URL's query */
	struct strings refs; /* of a push, as push.h names them */
	bool bad_name; /* it did not parse, and the worker would refuse its host as well */
};

/* PATTERN[:PORTS], or a URL with no path. Without ports, ports->count is 0. */
must_check int target_parse_rule(struct cursor word, struct pattern *pattern, struct ports *ports,
				 struct error *err);

/* False unless those are one host, and one port or none, which is then 0. */
must_check bool target_as_destination(const struct pattern *pattern, const struct ports *ports,
				      struct destination *to);

/*
 * host[:port], or a URL. It is a request if it is a URL or `method` is not empty; the defaults are
 * port 443, GET and /. The caller calls target_free().
 */
must_check int target_parse(struct cursor word, struct cursor method, struct target *target,
			    struct error *err);

/* Adds REF, or :REF for a deletion. */
must_check int target_parse_ref(struct cursor word, struct strings *refs, struct error *err);

/* Makes a repository's URL the push of these refs to it, unless there are none. */
must_check int target_make_push(struct target *target, const struct strings *refs,
				struct error *err);

void target_free(struct target *target);

/* Copies a method in upper case. */
must_check int target_parse_method(struct cursor word, char method[METHOD_SIZE_MAX + 1],
				   struct error *err);

/* "example.com:443", or "GET example.com:443/path". */
must_check char *target_format(const struct target *target);

/* Of the connection, unless the target is a request. `own` is as for judge_destination(). */
struct decision target_decide(const struct judge *judge, const struct target *target,
			      const struct ip_list *own);
