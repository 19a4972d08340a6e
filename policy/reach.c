#include "policy/reach.h"

#include <limits.h>
#include <sys/param.h>

#include "policy/expiry.h"
#include "policy/store.h"
#include "policy/terms/address_class.h"

struct port_set {
	uint8_t bits[PORT_END / CHAR_BIT];
};

struct reach {
	struct judge judge;
	/* Where the policy and every ceiling allow some name; and let one be private. */
	struct port_set named, private;
	int64_t end; /* of the first rule to end after those were found */
};

static void add_ports(struct port_set *set, struct port_range range)
{
	for (unsigned int port = range.first; port <= range.last;) {
		size_t bytes = port % CHAR_BIT ? 0 : (range.last + 1 - port) / CHAR_BIT;

		memset(&set->bits[port / CHAR_BIT], UINT8_MAX, bytes);
		set->bits[port / CHAR_BIT] |= (uint8_t)(1u << port % CHAR_BIT);
		port += bytes ? (unsigned int)bytes * CHAR_BIT : 1;
	}
}

static void keep_named_ports(struct port_set *kept, const struct policy *policy, bool private)
{
	struct port_set set = { 0 };

	for (size_t i = 0; i < policy->count; i++) {
		const struct statement *rule = policy->statements[i];

		if (rule->kind != STATEMENT_ALLOW || rule->expired ||
		    rule->shape == PATTERN_RANGE || (private && !rule->private) ||
		    strcmp(statement_pattern(rule), NAME_OF_HOST) == 0)
			continue;
		for (size_t range = 0; range < rule->port_count; range++)
			add_ports(&set, rule->ports[range]);
	}
	for (size_t i = 0; i < sizeof(set.bits); i++)
		kept->bits[i] &= set.bits[i];
}

static void find_ports(struct reach *reach)
{
	const struct judge *judge = &reach->judge;

	reach->end = expiry_next_of_judge(judge);
	memset(&reach->named, UINT8_MAX, sizeof(reach->named));
	reach->private = reach->named;
	for (size_t layer = 0; layer <= judge->ceiling_count; layer++) {
		if (layer || !judge->audit)
			keep_named_ports(&reach->named, judge_policy_of(judge, layer), false);
		keep_named_ports(&reach->private, judge_policy_of(judge, layer), true);
	}
}

struct reach *reach_new(const struct judge *judge)
{
	struct reach *reach = mem_alloc(sizeof(*reach));

	reach->judge = *judge;
	find_ports(reach);
	return reach;
}

void reach_catch_up(struct reach *reach)
{
	expiry_catch_up(&reach->judge);
	if (reach->end != expiry_next_of_judge(&reach->judge))
		find_ports(reach);
}

/* Each on its own, since a verdict stops at the first layer that does not list the address. */
static bool any_layer_denies(const struct judge *judge, const struct destination *to)
{
	for (size_t layer = 0; layer <= judge->ceiling_count; layer++)
		if (judge_destination(&(struct judge){ judge_policy_of(judge, layer) }, to, NULL)
			    .reason == REASON_DENIED_BY_RULE)
			return true;
	return false;
}

bool reach_includes(const struct reach *reach, const struct ip *address, uint16_t port,
		    const struct ip_list *own)
{
	const struct destination host = { { sizeof(NAME_OF_HOST) - 1, NAME_OF_HOST },
					  .port = port };
	const struct destination direct = { .address = *address, .port = port };
	enum address_class class = address_classify(address, own);

	/* To the judge, port 0 means any. */
	if (!port || class == ADDRESS_METADATA)
		return false;
	if (class == ADDRESS_HOST)
		return !judge_address(&reach->judge, reach->judge.is_pod ? &direct : &host, address,
				      own)
				.reason;
	if (isset((class == ADDRESS_PRIVATE ? &reach->private : &reach->named)->bits, port))
		return !any_layer_denies(&reach->judge, &direct);
	return !judge_destination(&reach->judge, &direct, own).reason;
}

bool reach_by_approval(const struct reach *reach, const struct destination *approved,
		       const struct ip *address, const struct ip_list *own)
{
	struct judge judge = reach->judge;

	judge.as_approved = true;
	return (approved->name.size || ip_equal(&approved->address, address)) &&
	       !judge_address(&judge, approved, address, own).reason;
}
