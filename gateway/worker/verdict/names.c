#include "gateway/worker/verdict/names.h"

#include "dns/resolver/resolver.h"
#include "gateway/shared/upstream_proxy_url.h"

static const struct ip loopback[] = {
	{ AF_INET, { 127, 0, 0, 1 } },
	{ AF_INET6, { [15] = 1 } },
};
static const struct answer the_host = { DNS_NOERROR, loopback, ARRAY_SIZE(loopback) };
/* A pod's dialler is not on the node, so its loopback leads nowhere. */
static const struct answer no_host = { DNS_NXDOMAIN };
const struct answer names_no_address = { DNS_NOERROR };
const struct answer names_no_answer = { DNS_SERVFAIL };

struct lent_name {
	const char *key;
	bool admitted;
};

struct denial names_admit(struct proxy *proxy, const struct name *name, struct ip *standin)
{
	struct lent_name *lent = map_find(&proxy->lent_names, name->text);
	bool bound = standin_find(proxy->standins, name, standin);

	if (bound && (!lent || lent->admitted))
		return (struct denial){ REASON_NONE };
	if (standin_count(proxy->standins) - proxy->lent_count >= proxy->limits[LIMIT_NAMES] ||
	    (!bound && !standin_bind(proxy->standins, name, standin)))
		return denial_at_limit(judge_limit_name(LIMIT_NAMES));
	if (lent) {
		lent->admitted = true;
		proxy->lent_count--;
	}
	return (struct denial){ REASON_NONE };
}

struct denial names_lend(struct proxy *proxy, const struct name *name, struct ip *standin)
{
	if (standin_find(proxy->standins, name, standin))
		return (struct denial){ REASON_NONE };
	if (proxy->lent_count == PROXY_LENT_NAMES_MAX ||
	    !standin_bind(proxy->standins, name, standin))
		return denial_at_limit("questions");
	map_get(&proxy->lent_names, name->text, sizeof(struct lent_name));
	proxy->lent_count++;
	return (struct denial){ REASON_NONE };
}

const struct answer *names_known(struct proxy *proxy, const struct name *name,
				 const struct verdict *verdict, bool *unvetted)
{
	const struct answer *answer =
		strcmp(name->text, NAME_OF_HOST) == 0
			? (proxy->judge.is_pod ? &no_host : &the_host)
			: resolver_known(proxy->resolver, name, DNS_ADDRESSES);

	*unvetted = !answer && proxy->upstream_proxy && proxy->upstream_proxy->resolves &&
		    !verdict->private_allowed;
	if (*unvetted)
		return &names_no_address;
	return !answer && proxy->cut ? &names_no_answer : answer;
}

/*
 * Whoever may write a Service can make it an alias of any name. So such a target must be allowed
 * itself, and with no condition that the alias would pass by.
 */
static struct denial vet_aliases(const struct proxy *proxy, struct destination to,
				 const struct answer *answer, const struct ip *address)
{
	const struct search_list *search = proxy->short_names.list;

	for (size_t i = 0; i < answer->cname_count && short_names_in_cluster(search, &to.name);
	     i++) {
		struct verdict verdict = { REASON_BAD_NAME };

		if (name_parse(cursor_of_text(answer->cnames[i]), &to.name))
			verdict = judge_address(&proxy->judge, &to, address, &proxy->own);
		if (verdict.reason || verdict.asks || verdict.inspect || verdict.allowance_count)
			return (struct denial){
				verdict.reason ?: REASON_NOT_LISTED, verdict.rule,
				.detail = "the Service's ExternalName needs a plain rule of its own"
			};
	}
	return (struct denial){ REASON_NONE };
}

struct denial names_vet(const struct proxy *proxy, const struct destination *to,
			const struct answer *answer, struct vetted *vetted)
{
	struct denial denial = { REASON_NONE };

	vetted->count = 0;
	for (size_t i = 0; i < answer->address_count && i < RESOLVER_ADDRESSES_MAX; i++) {
		const struct ip *address = &answer->addresses[i];
		struct denial found =
			denial_of(judge_address(&proxy->judge, to, address, &proxy->own));

		if (!found.reason)
			found = vet_aliases(proxy, *to, answer, address);
		if (!found.reason)
			vetted->addresses[vetted->count++] = *address;
		else if (!denial.reason || found.reason == REASON_METADATA)
			denial = found;
	}
	return vetted->count ? (struct denial){ REASON_NONE } : denial;
}

void names_recall(const struct proxy *proxy, struct destination *to)
{
	if (!to->name.size && standin_name(proxy->standins, &to->address, &to->name))
		to->address = (struct ip){ 0 };
}
