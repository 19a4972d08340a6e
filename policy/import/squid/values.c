/* What the values of each kind of ACL mean. */
#include "policy/import/squid/squid.h"
#include "policy/terms/address_class.h"
#include "policy/terms/path.h"

#define NESTING_MAX 16
#define RANGE_PIECES_MAX 256

static void hold(struct squid_config *config, struct import_place place,
		 const struct pattern *pattern, struct squid_holder holder)
{
	struct squid_host *host =
		map_get(&config->hosts, pattern_format(pattern).text, sizeof(*host));

	if (!host->place.file) {
		host->pattern = *pattern;
		host->place = place;
	}
	host->holders = mem_grow(host->holders, host->holder_count, sizeof(*host->holders));
	host->holders[host->holder_count++] = holder;
}

bool squid_hold_name(struct squid_config *config, struct import_place place, struct cursor name,
		     struct squid_holder holder)
{
	struct pattern pattern = { PATTERN_EXACT };

	/* Squid takes a final dot off the request, and leaves it on the value. */
	if (cursor_ends_with(name, ".") || !name_parse(name, &pattern.name))
		return false;
	hold(config, place, &pattern, holder);
	return true;
}

bool squid_step_past(const struct ip_range *range, struct ip *next)
{
	*next = ip_range_last(range);
	for (size_t i = ip_size(next); i--;)
		if (++next->bytes[i])
			return true;
	return false;
}

/* No aligned range has public addresses and none at its ends or its middle, but the widest. */
bool squid_is_guarded(const struct ip_range *range)
{
	struct ip last = ip_range_last(range), middle = range->first;

	if (range->prefix < ip_size(&middle) * 8)
		middle.bytes[range->prefix / 8] |= (uint8_t)(0x80 >> range->prefix % 8);
	return range->prefix >= 3 && address_classify(&range->first, NULL) != ADDRESS_PUBLIC &&
	       address_classify(&middle, NULL) != ADDRESS_PUBLIC &&
	       address_classify(&last, NULL) != ADDRESS_PUBLIC;
}

static void add_range(struct squid_config *config, struct squid_acl *acl, struct import_place place,
		      struct ip_range range)
{
	acl->ranges = mem_grow(acl->ranges, acl->range_count, sizeof(*acl->ranges));
	acl->ranges[acl->range_count++] = range;
	if (acl->kind == SQUID_SOURCES)
		return;
	acl->public |= acl->kind == SQUID_ADDRESSES && !squid_is_guarded(&range);
	hold(config, place, &(struct pattern){ PATTERN_RANGE, .range = range },
	     (struct squid_holder){ acl, true, true });
}

/* A prefix length, or a netmask. */
static bool parse_mask(struct cursor text, uint64_t *prefix)
{
	struct ip mask;
	uint32_t bits;

	if (!ip_parse(text, &mask))
		return cursor_decimal(&text, *prefix, prefix) && !text.size;
	memcpy(&bits, mask.bytes, sizeof(bits));
	bits = ~ntohl(bits);
	*prefix = 32 - (uint64_t)__builtin_popcount(bits);
	return mask.family == AF_INET && !(bits & (bits + 1));
}

/* ADDRESS[-ADDRESS][/MASK] */
static bool add_addresses(struct squid_config *config, struct squid_acl *acl,
			  const struct squid_value *value)
{
	struct cursor mask = cursor_of_text(value->text), to = { 0 }, from = { 0 };
	struct ip next, last;
	struct ip_range range;
	uint64_t prefix;

	if (cursor_is(mask, "all") || cursor_is(mask, "0/0"))
		return acl->every = true;
	if (cursor_is(mask, "ipv4") || cursor_is(mask, "ipv6"))
		mask = cursor_of_text(cursor_is(mask, "ipv4") ? "0.0.0.0-255.255.255.255"
							      : "2000::/3");
	if (!cursor_split(&mask, '/', &to) || !cursor_split(&to, '-', &from) ||
	    !ip_parse(from, &next) || !ip_parse(to.size ? to : from, &last) ||
	    next.family != last.family)
		return false;
	prefix = ip_size(&next) * 8;
	if (mask.size && !parse_mask(mask, &prefix))
		return false;
	if (!prefix)
		return acl->every = true;
	next = ip_range_of(&next, (unsigned int)prefix).first;
	range = ip_range_of(&last, (unsigned int)prefix);
	last = ip_range_last(&range);
	for (size_t i = 0; i < RANGE_PIECES_MAX && memcmp(&next, &last, sizeof(last)) <= 0; i++) {
		for (unsigned int length = 0;; length++) {
			struct ip end;

			range = ip_range_of(&next, length);
			end = ip_range_last(&range);
			if (ip_equal(&range.first, &next) && memcmp(&end, &last, sizeof(end)) <= 0)
				break;
		}
		add_range(config, acl, value->place, range);
		if (!squid_step_past(&range, &next))
			break;
	}
	return true;
}

static void add_name(struct squid_config *config, struct squid_acl *acl,
		     const struct squid_value *value)
{
	struct cursor text = cursor_of_text(value->text);
	bool below = cursor_accept(&text, ".");
	struct ip ip;

	if (!below && ip_parse(text, &ip))
		add_range(config, acl, value->place,
			  ip_range_of(&ip, (unsigned int)ip_size(&ip) * 8));
	else if (!squid_hold_name(config, value->place, text,
				  (struct squid_holder){ acl, true, below }))
		import_lose(
			config->import, value->place,
			cursor_find(text, "*")
				? "Squid gives * no meaning here; it spells subdomains .example.com"
				: "this is not one host name, so in Squid it matches nothing");
}

static bool add_ports(struct squid_acl *acl, struct cursor text)
{
	uint64_t first, last;

	if (!cursor_decimal(&text, UINT16_MAX, &first))
		return false;
	last = first;
	if ((cursor_accept(&text, "-") && !cursor_decimal(&text, UINT16_MAX, &last)) || text.size)
		return false;
	acl->ports = mem_grow(acl->ports, acl->port_count, sizeof(*acl->ports));
	acl->ports[acl->port_count++] = (struct port_range){ (uint16_t)first, (uint16_t)last };
	return true;
}

static bool add_method(struct squid_config *config, struct squid_acl *acl, const char *method)
{
	size_t at = 0;

	/* Squid passes neither of these on. */
	if (strcasecmp(method, "PURGE") == 0 || strcasecmp(method, "NONE") == 0)
		return true;
	while (at < config->methods.count && strcasecmp(config->methods.items[at], method) != 0)
		at++;
	if (at == config->methods.count) {
		if (at == SQUID_METHODS_MAX || !path_is_method(cursor_of_text(method)))
			return false;
		strings_add(&config->methods, method);
	}
	acl->mask |= 1U << at;
	return true;
}

static bool add_value(struct squid_config *config, struct squid_acl *acl,
		      const struct squid_value *value)
{
	struct cursor text = cursor_of_text(value->text);
	uint64_t step;

	switch (acl->kind) {
	case SQUID_NAMES:
		/* A template's variable could be any name. */
		if (strpbrk(value->text, "${%<"))
			return false;
		add_name(config, acl, value);
		return true;
	case SQUID_NAME_REGEX:
	case SQUID_URL_REGEX:
		squid_regex_add(config, acl, value);
		return true;
	case SQUID_ADDRESSES:
	case SQUID_SOURCES:
		return add_addresses(config, acl, value);
	case SQUID_PORTS:
		return add_ports(acl, text);
	case SQUID_METHODS:
		return add_method(config, acl, value->text);
	case SQUID_SCHEMES:
		acl->mask |= (uint32_t)cursor_is_nocase(text, "http") << SQUID_HTTP |
			     (uint32_t)cursor_is_nocase(text, "https") << SQUID_HTTPS;
		return true;
	case SQUID_INITIATORS:
		acl->every |= cursor_is(text, "client") || cursor_is(text, "all");
		return true;
	case SQUID_STEPS:
		if (cursor_accept(&text, "SslBump") && cursor_decimal(&text, 3, &step))
			acl->mask |= 1U << step;
		return true;
	default:
		return true;
	}
}

static int prepare(struct squid_config *config, struct squid_acl *acl, unsigned int depth,
		   struct error *err)
{
	if (squid_list_prepare(config, &acl->members, depth + 1, err) < 0)
		return -1;
	acl->used = true;
	for (size_t i = 0; i < acl->value_count; i++) {
		if (add_value(config, acl, &acl->values[i]))
			continue;
		acl->unread = acl->values[i].place;
		acl->unread_why =
			"this value is not understood, so nothing that hangs on it is allowed";
	}
	/* Whoever the unknown clients are, one can be chosen by the name of their ACL. */
	if (acl->unread.line && (acl->kind == SQUID_SOURCES || acl->kind == SQUID_IDENTITY))
		import_note(config->import, acl->unread,
			    "not all the clients of this acl are known");
	else if (acl->unread.line)
		import_lose(config->import, acl->unread, acl->unread_why);
	return 0;
}

int squid_list_prepare(struct squid_config *config, const struct squid_list *list,
		       unsigned int depth, struct error *err)
{
	static const char *const usual[] = { "CONNECT", "GET",	 "HEAD",   "POST",
					     "PUT",	"PATCH", "DELETE", "OPTIONS" };

	while (config->methods.count < ARRAY_SIZE(usual))
		strings_add(&config->methods, usual[config->methods.count]);
	for (const struct squid_line *line = list->lines; line && line < list->lines + list->count;
	     line++) {
		if (depth > NESTING_MAX)
			return import_exceed(line->place, NESTING_MAX, "acls inside each other",
					     err);
		for (size_t i = 0; i < line->term_count; i++)
			if (!line->terms[i].acl->used &&
			    prepare(config, line->terms[i].acl, depth, err) < 0)
				return -1;
	}
	return 0;
}
