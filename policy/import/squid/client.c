/*
 * A policy is for one client, and Squid may give each its own. A client is an address, and perhaps
 * a user or the like. Unless one is chosen, a typical member of each ACL is tried, and all that get
 * anything must get the same.
 */
#include "base/text.h"
#include "policy/import/squid/squid.h"

#define OTHER "other"

struct client {
	const struct squid_acl *source, *identity; /* each may be NULL */
	struct ip address;
	bool is_given; /* the address is the user's own word */
};

static bool holds(struct squid_config *config, const struct squid_acl *acl,
		  const struct ip *address)
{
	config->steps += acl->range_count * 4;
	for (size_t i = 0; i < acl->range_count; i++)
		if (ip_in_range(address, &acl->ranges[i]))
			return true;
	return acl->every;
}

/* Anyone who signs in is taken to do so, which tells no client from another. */
static bool is_choice(const struct squid_acl *acl, enum squid_kind kind)
{
	return acl->used && acl->kind == kind && !acl->every &&
	       (acl->value_count ? strcmp(acl->values[0].text, "REQUIRED") != 0 : acl->unread.line);
}

static void try_address(struct squid_config *config, struct client *client,
			const struct ip *address, size_t *fewest)
{
	size_t count = 0;

	if (*fewest == 1 || config->steps > SQUID_STEPS_MAX ||
	    !holds(config, client->source, address))
		return;
	for (size_t i = 0; i < config->acls.count; i++)
		count += is_choice(config->acls.items[i], SQUID_SOURCES) &&
			 holds(config, config->acls.items[i], address);
	if (count < *fewest) {
		*fewest = count;
		client->address = *address;
	}
}

/* The member of client->source that is in the fewest other ACLs. It starts where some range does,
 * or just after one. */
static void choose_address(struct squid_config *config, struct client *client)
{
	size_t fewest = SIZE_MAX;
	struct ip next;

	for (size_t i = 0; client->source && i < config->acls.count; i++) {
		const struct squid_acl *acl = config->acls.items[i];

		for (size_t j = 0; acl->kind == SQUID_SOURCES && j < acl->range_count; j++) {
			try_address(config, client, &acl->ranges[j].first, &fewest);
			if (squid_step_past(&acl->ranges[j], &next))
				try_address(config, client, &next, &fewest);
		}
	}
}

static bool is_identified(const struct squid_acl *acl, const struct squid_acl *identity)
{
	for (size_t i = 0; i < acl->value_count; i++)
		if (strcmp(acl->values[i].text, "REQUIRED") == 0 ||
		    (identity && identity->type == acl->type && identity->value_count &&
		     (acl->values[i].any_case ? strcasecmp : strcmp)(
			     acl->values[i].text, identity->values[0].text) == 0))
			return true;
	return acl == identity;
}

static int write_for(struct squid_config *config, const struct client *client, struct import *out,
		     struct import_place place, struct error *err)
{
	for (size_t i = 0; i < config->acls.count; i++) {
		struct squid_acl *acl = config->acls.items[i];
		bool is_in =
			acl->kind == SQUID_IDENTITY
				? is_identified(acl, client->identity)
				: acl == client->source || holds(config, acl, &client->address);
		bool unknown = client->is_given && acl->kind == SQUID_SOURCES && acl->unread.line;

		acl->tunnel = acl->request = !acl->used ? NO : is_in ? YES : unknown ? MAYBE : NO;
	}
	return squid_write_rules(config, out, place, err);
}

static char *name_client(const struct client *client)
{
	auto_free char *name = mem_printf("%s%s%s", client->source ? client->source->key : "",
					  client->source && client->identity ? "," : "",
					  client->identity ? client->identity->key : "");

	return text_printable(*name ? name : OTHER);
}

/* ACLs' names or an address, between commas. */
static int parse_client(struct squid_config *config, struct import_place place,
			struct client *client, struct error *err)
{
	struct cursor text = cursor_of_text(config->import->client), word;

	while (cursor_split(&text, ',', &word)) {
		const struct squid_acl *acl = squid_acl_find(config, word);

		if (acl && acl->kind == SQUID_SOURCES)
			client->source = acl;
		else if (acl && acl->kind == SQUID_IDENTITY)
			client->identity = acl;
		else if (!cursor_is(word, OTHER) && !ip_parse(word, &client->address))
			return import_fail(place,
					   "--client must be an address, or the name of an acl of "
					   "clients; leave it out to have those listed",
					   err);
	}
	client->is_given = client->address.family;
	if (!client->is_given)
		choose_address(config, client);
	return 0;
}

struct survey {
	struct import_choices choices;
	struct client first; /* that gets anything */
	size_t common_losses;
};

static int try_client(struct squid_config *config, const struct client *client,
		      struct survey *survey, struct import_place place, struct error *err)
{
	auto_with(import_free) struct import trial = { 0 };
	auto_free char *name = name_client(client);
	bool gets_any = false;

	if (write_for(config, client, &trial, place, err) < 0)
		return -1;
	for (size_t i = 0; i < trial.rule_count; i++)
		gets_any |= !trial.rules[i].deny;
	/* One whose allows were all lost still counts, unless a stranger's were lost alike. */
	if (!client->source && !client->identity)
		survey->common_losses = trial.remark_count;
	gets_any |= trial.remark_count > survey->common_losses;
	if (gets_any && import_choices_add(&survey->choices, name, &trial))
		survey->first = *client;
	return 0;
}

static int find_client(struct squid_config *config, struct import_place place, struct client *found,
		       struct error *err)
{
	struct survey survey = { 0 };
	int result = 0;

	for (size_t i = 0; i <= config->acls.count && result == 0; i++) {
		struct client client = { i ? config->acls.items[i - 1] : NULL };

		if (i && !is_choice(client.source, SQUID_SOURCES))
			continue;
		choose_address(config, &client);
		for (size_t j = 0; j <= config->acls.count && result == 0; j++) {
			client.identity = j ? config->acls.items[j - 1] : NULL;
			if (!j || is_choice(client.identity, SQUID_IDENTITY))
				result = try_client(config, &client, &survey, place, err);
		}
	}
	if (result == 0)
		result = import_choices_agree(&survey.choices, place, "clients", err);
	import_choices_free(&survey.choices);
	*found = survey.first;
	return result;
}

int squid_import_client(struct squid_config *config, struct import_place place, struct error *err)
{
	struct client client = { 0 };

	squid_link_hosts(config);
	if ((config->import->client ? parse_client : find_client)(config, place, &client, err) < 0)
		return -1;
	if (client.source || client.identity) {
		const struct squid_acl *acl = client.source ? client.source : client.identity;
		auto_free char *name = name_client(&client);
		auto_free char *note =
			mem_printf("this is what Squid allows to the client %s", name);

		import_note(config->import,
			    acl->value_count && strcmp(acl->key, "localhost") != 0
				    ? acl->values[0].place
				    : place,
			    note);
	}
	return write_for(config, &client, config->import, place, err);
}
