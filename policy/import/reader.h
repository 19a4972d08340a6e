/* What the readers of each format share. */
#pragma once

#include "policy/import/import.h"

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

void import_note(struct import *import, struct import_place place, const char *text);
void import_lose(struct import *import, struct import_place place, const char *text);
/* Sets the error, after the file and the line. */
must_check int import_fail(struct import_place place, const char *text, struct error *err);

/* The same, for "more than MOST WHAT". */
must_check int import_exceed(struct import_place place, size_t most, const char *what,
			     struct error *err);
/* Fails once there are too many rules or remarks. */
must_check int import_check_room(const struct import *import, struct import_place place,
				 struct error *err);

/* How a tool reads its patterns. In all of them, *.example.com is any depth below that name. */
struct import_dialect {
	bool plain_is_tree; /* example.com takes in what is below it */
	bool has_dot; /* .example.com */
	bool has_star; /* *.example.com */
	bool has_ports; /* example.com:8443 */
	const char *ports; /* when none is given; NULL for 443 and 80 */
};

/* Adds a pattern, as the tool spells it. Only a denial can fail, or one too many. */
must_check int import_pattern(struct import *import, struct import_place place,
			      const struct import_dialect *dialect, bool deny, struct cursor text,
			      struct error *err);

/* Allows the host and port of a mirror's URL. A local one, such as file:, needs nothing. */
void import_url(struct import *import, struct import_place place, struct cursor url);

/* Adds a rule, or returns why a policy cannot hold it. `ports` may be NULL. */
const char *import_add(struct import *import, struct import_place place, bool deny,
		       const struct pattern *pattern, const char *ports, struct error *scratch);
