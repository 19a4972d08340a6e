#include "gateway/options/policy_options.h"

#include <sys/stat.h>

const struct option_set options_policy = {
	"Policy",
	(const struct option_spec[]){
		{ "policy", "FILE", "read rules from a file", true },
		{ "allow", "RULE", "allow a host; RULE is what follows 'allow' in a file", true },
		{ "allow-host", "NAME", "allow one exact public name, and nothing else", true },
		{ "use", "PRESET", "allow a preset's hosts; see 'outgate policy presets'", true },
		{ 0 },
	},
};

const struct option_set options_judge = {
	"Ceilings, audit and approval",
	(const struct option_spec[]){
		{ "ceiling", "FILE", "a further policy that must also allow each attempt", true },
		{ "audit", NULL, "let unlisted public names through, and mark them in the log" },
		{ "ask", NULL, "hold what no rule lists, until it is approved or refused" },
		{ 0 },
	},
};

/* Adds what options_policy names to a policy that is not sealed yet. */
static int options_add_policy(const struct args *args, struct policy *policy, struct error *err)
{
	const struct strings *files = args_values(args, "policy");
	const struct strings *presets = args_values(args, "use");
	const struct strings *rules = args_values(args, "allow");
	const struct strings *hosts = args_values(args, "allow-host");

	for (size_t i = 0; i < files->count; i++)
		if (policy_add_file(policy, files->items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < presets->count; i++)
		if (policy_add_preset(policy, presets->items[i], err) < 0)
			return -1;
	for (size_t i = 0; i < args->statements.count; i++)
		if (policy_add_statement(policy, args->origins.items[i], args->statements.items[i],
					 err) < 0)
			return -1;
	for (unsigned int i = 0; i < rules->count; i++)
		if (policy_add_allow(policy, rules->items[i], i + 1, err) < 0)
			return -1;
	for (unsigned int i = 0; i < hosts->count; i++)
		if (policy_add_host(policy, hosts->items[i], i + 1, err) < 0)
			return -1;
	return 0;
}

/* Takes the policy, to which adding gave `result`. */
static struct policy *seal_or_free(struct policy *policy, int result, struct error *err)
{
	if (result == 0 && policy_seal(policy, err) == 0)
		return policy;
	policy_free(policy);
	return NULL;
}

struct policy *options_load_policy(const struct args *args, struct error *err)
{
	struct policy *policy = policy_new();

	return seal_or_free(policy, options_add_policy(args, policy, err), err);
}

struct policy *options_load_file(const char *path, struct error *err)
{
	struct policy *policy = policy_new();

	return seal_or_free(policy, policy_add_file(policy, path, err), err);
}

static int add_ceiling(struct judge *judge, const char *path, struct error *err)
{
	struct policy *ceiling;

	if (judge->ceiling_count == JUDGE_CEILINGS_MAX)
		return error_set(err, "at most %d ceilings may apply, the machine's included",
				 JUDGE_CEILINGS_MAX);
	ceiling = options_load_file(path, err);
	if (!ceiling)
		return error_prefix(err, "ceiling");
	judge->ceilings[judge->ceiling_count++] = ceiling;
	return 0;
}

/* A dangling link, or a folder that cannot be searched, is a ceiling that cannot be read. */
bool options_machine_has_ceiling(void)
{
	struct stat status;

	return lstat(OPTIONS_MACHINE_CEILING, &status) == 0 || errno != ENOENT;
}

int options_load_ceilings(const struct strings *paths, struct judge *judge, struct error *err)
{
	if (options_machine_has_ceiling() && add_ceiling(judge, OPTIONS_MACHINE_CEILING, err) < 0)
		return -1;
	for (size_t i = 0; i < paths->count; i++)
		if (add_ceiling(judge, paths->items[i], err) < 0)
			return -1;
	return 0;
}

int options_load_judge(const struct args *args, struct judge *judge, struct error *err)
{
	*judge = (struct judge){ .audit = args_flag(args, "audit"), .ask = args_flag(args, "ask") };
	if (judge->audit && judge->ask)
		return error_set(err, "--audit lets through what --ask would hold; give only one");
	judge->policy = options_load_policy(args, err);
	if (!judge->policy)
		return -1;
	return options_load_ceilings(args_values(args, "ceiling"), judge, err);
}
