/* What the readers of each format share. */
#pragma once

#include "policy/import/import.h"
#include "policy/terms/ports.h"

#define IMPORT_READER(name)                                                                       \
	must_check int name(struct import *import, struct import_place place, struct cursor text, \
			    struct error *err)

IMPORT_READER(import_squid);
IMPORT_READER(import_smokescreen);
IMPORT_READER(import_sandbox_runtime);
IMPORT_READER(import_gh_aw_firewall);
IMPORT_READER(import_harden_runner);
IMPORT_READER(import_apt);
IMPORT_READER(import_npm);
IMPORT_READER(import_pip);
IMPORT_READER(import_conda);
IMPORT_READER(import_cilium);
IMPORT_READER(import_openshell);

#define PORT_DNS 53

/* In this order, `and` is the least and `or` the greatest. */
enum truth {
	NO,
	MAYBE,
	YES
};

/* Reads a file, without its BOM and with plain spaces and newlines. `place` is set to its start. */
must_check int import_load(struct import *import, const char *path, struct buffer *text,
			   struct import_place *place, struct error *err);

/* The next line, with place->line counting them. */
bool import_next_line(struct cursor *text, struct import_place *place, struct cursor *line);
/* The next run of bytes that are not blank. False at the end, and at a word that starts with #. */
bool import_next_word(struct cursor *line, struct cursor *word);
/* Without the blanks around it, and then without a pair of quotes. */
struct cursor import_trim(struct cursor text);
/* Or empty. */
bool import_is_ini_comment(struct cursor line);

#define IMPORT_PROXY_NOTE "a proxy is no destination; give it to outgate as --upstream-proxy"
#define IMPORT_DNS_NOTE "port 53 is left out, as outgate answers DNS itself"

void import_note(struct import *import, struct import_place place, const char *text);
void import_lose(struct import *import, struct import_place place, const char *text);
/* import_lose(), naming the host if it is surely no credential. */
void import_lose_host(struct import *import, struct import_place place, struct cursor host,
		      const char *why);
/* Sets the error, after the file and the line. */
must_check int import_fail(struct import_place place, const char *text, struct error *err);

/* The same, for "more than MOST WHAT". */
must_check int import_exceed(struct import_place place, size_t most, const char *what,
			     struct error *err);
/* Fails once there are too many rules or remarks. */
must_check int import_check_room(const struct import *import, struct import_place place,
				 struct error *err);

/* spelling.c: how a tool reads its patterns. */
struct import_dialect {
	bool plain_is_tree; /* example.com takes in what is below it */
	bool has_dot; /* .example.com */
	bool has_star; /* *.example.com, at any depth */
	bool has_two_stars; /* **.example.com is any depth, and one star is one label */
	bool has_any; /* a lone star */
	bool has_words; /* a name needs no dot */
	bool has_ports; /* example.com:8443 */
	const char *ports; /* when none is given; NULL for 443 and 80 */
};

/* Reads a host as the tool spells it, or returns why no pattern says the same. */
const char *import_parse(const struct import_dialect *dialect, struct cursor text,
			 struct pattern *pattern);
/* A number from 0 to 65535. */
bool import_port(const char *text, uint16_t *port);
/* The narrowest pattern that covers a name with stars in it. */
void import_widen(struct cursor glob, struct pattern *pattern);
/* Whether the pattern is one name that the glob matches, with each star inside a label. */
bool import_glob_matches(struct cursor glob, const struct pattern *pattern);

/* Adds a pattern, as the tool spells it. Only a denial can fail, or one too many. */
must_check int import_pattern(struct import *import, struct import_place place,
			      const struct import_dialect *dialect, bool deny, struct cursor text,
			      struct error *err);

/* Allows the host and port of a mirror's URL. A local one, such as file:, needs nothing. */
void import_url(struct import *import, struct import_place place, struct cursor url);

/* rule.c: whether it stands for the machine that the tool runs on. */
bool import_is_loopback(const struct pattern *pattern);

/* Adds a rule, or returns why a policy cannot hold it. `ports` may be NULL. */
const char *import_add(struct import *import, struct import_place place, bool deny,
		       const struct pattern *pattern, const char *ports, struct error *scratch);
/* The same, but names a failure as not kept. NULL is every port. Each option follows a space. */
bool import_rule(struct import *import, struct import_place place, bool deny,
		 const struct pattern *pattern, const struct ports *ports, const char *options);

/* A denial that no policy can hold denies everything on its ports. */
void import_deny(struct import *import, struct import_place place, const struct pattern *pattern,
		 const struct ports *ports);

extern const struct ports import_every_port;

/* Makes the rules from `first` on add up, as they do in a tool where any that matches allows. */
must_check int import_unite(struct import *import, size_t first, struct error *err);

/* What each client of a file would get, to see whether they agree. Zeroed is empty. */
struct import_choices {
	struct buffer names;
	size_t count;
	char *first;
	bool differ;
};

/* True for the first. */
bool import_choices_add(struct import_choices *choices, const char *name,
			const struct import *trial);
/* If not, the error asks for one of them. */
must_check int import_choices_agree(struct import_choices *choices, struct import_place place,
				    const char *what, struct error *err);
void import_choices_free(struct import_choices *choices);

/* The parts of a file, of which each is for one client. */
struct import_parts {
	const char *what; /* "jobs" */
	int (*read)(struct import *import, void *context, size_t index, struct error *err);
	void *context;
	struct strings names;
};

/* Adds a name, with a number if it is taken. */
void import_parts_name(struct strings *names, const char *name);
void import_parts_free(struct import_parts *parts);

/* Reads the part that import->client names, or all if they agree. */
must_check int import_choose(struct import *import, struct import_place place,
			     const struct import_parts *parts, struct error *err);
