#include "gateway/options/task_options.h"

#include "base/units.h"
#include "gateway/shared/approvals.h"
#include "gateway/shared/dirs.h"
#include "policy/analysis/outranked.h"

#define LABEL_SIZE_MAX 1024

const struct option_set options_task = {
	"Task",
	(const struct option_spec[]){
		{ "task", "NAME", "name the task (default: random)" },
		{ "label", "KEY=VALUE", "record this with the task, to find it by", true },
		{ "log", "FILE|FOLDER", "write the log here (default: the state folder)" },
		{ "group", "GROUP", "let this group read the log" },
		{ "sign-key", "FILE", "sign the log with this Ed25519 key, in PEM" },
		{ "secret", "NAME[=@FILE]",
		  "hold this variable or file outside the sandbox, which gets a placeholder",
		  true },
		{ "secret-command", "NAME=COMMAND",
		  "the same for what this command prints, run outside the sandbox", true },
		{ "secret-refresh", "TIME",
		  "run each such command again after this long (default: 5m)" },
		{ "inspectable", "PATTERN", "let a later reload inspect these names", true },
		{ "publish", "[ADDRESS:]HOST_PORT:PORT",
		  "relay a port of the host's loopback, or of ADDRESS, to the sandbox", true },
		{ "resolver", "ADDRESS[:PORT]", "ask this DNS server, not those of resolv.conf",
		  true },
		{ "upstream-proxy", "URL",
		  "reach public hosts through this HTTP proxy; @FILE reads the URL from a file",
		  .has_password = true },
		{ "upstream-resolves", NULL,
		  "let that proxy look names up, and so trust it to guard addresses" },
		{ "upstream-ca", "FILE", "trust these roots too, for inspected hosts", true },
		{ "address-pool", "CIDR",
		  "take stand-in addresses from here (default: 198.19.0.0/16)" },
		{ "ask-command", "PROGRAM",
		  "run this program for each question; it approves by exiting with 0" },
		{ "ask-timeout", "TIME",
		  "deny what is not approved within this time (default: 5m)" },
		{ "quiet", NULL, "print no summary at the end; only 'run' has one" },
		{ 0 },
	},
};

static int add_label(json_t *labels, const char *label, struct error *err)
{
	const char *equals = strchr(label, '=');
	auto_free char *key = equals ? mem_strndup(label, (size_t)(equals - label)) : NULL;

	if (!key || !*key)
		return error_set(err, "--label '%s' has no key; write it as KEY=VALUE", label);
	if (strlen(label) > LABEL_SIZE_MAX || json_object_size(labels) >= TASK_LABELS_MAX)
		return error_set(err, "a task takes up to %d labels, of up to %d bytes each",
				 TASK_LABELS_MAX, LABEL_SIZE_MAX);
	if (json_object_get(labels, key))
		return error_set(err, "--label %s is given twice, and can have only one value",
				 key);
	if (json_object_set_new(labels, key, json_of_text(equals + 1)) < 0)
		return error_set(err, "the key of --label '%s' is not UTF-8", label);
	return 0;
}

int options_load_labels(const struct args *args, json_t *labels, struct error *err)
{
	const struct strings *given = args_values(args, "label");

	for (size_t i = 0; i < given->count; i++)
		if (add_label(labels, given->items[i], err) < 0)
			return -1;
	return 0;
}

static int load_asking(const struct args *args, struct task_options *options, struct error *err)
{
	const char *timeout = args_value(args, "ask-timeout");

	options->ask_command = args_value(args, "ask-command");
	options->ask_timeout_ms = APPROVAL_TIMEOUT_DEFAULT_MS;
	if (timeout && approval_parse_time(timeout, &options->ask_timeout_ms, err) < 0)
		return error_prefix(err, "--ask-timeout %s", timeout);
	return 0;
}

static bool has_ask(const struct policy *policy)
{
	for (size_t i = 0; i < policy_statement_count(policy); i++) {
		auto_buffer struct buffer text = { 0 };

		policy_statement(policy, i, &text);
		if (strncmp(buffer_text(&text), "ask ", strlen("ask ")) == 0)
			return true;
	}
	return false;
}

/* `run` can do without a place among the running tasks, but then no command finds it. */
static int check_answerer(const struct task_options *options, struct error *err)
{
	auto_free char *place = dirs_task_folder(err);

	if (place && !options->ask_command)
		return 0;
	if (options->judge.ask || has_ask(options->judge.policy))
		return options->ask_command
			       ? 0
			       : error_prefix(err, "nobody could answer the task's questions");
	if (options->ask_command)
		cli_message(
			"--ask-command has nothing to answer; add --ask, or an `ask` statement");
	return 0;
}

static void warn_of_outranked(const struct judge *judge)
{
	auto_with(strings_free) struct strings warnings = { 0 };

	outranked_list(judge->policy, &warnings);
	for (size_t i = 0; i < judge->ceiling_count; i++)
		outranked_list(judge->ceilings[i], &warnings);
	for (size_t i = 0; i < warnings.count; i++)
		cli_message("%s", warnings.items[i]);
}

static int load_secrets(const struct args *args, struct task_options *options, struct error *err)
{
	const char *refresh = args_value(args, "secret-refresh");

	strings_add_all(&options->secrets, args_values(args, "secret"));
	strings_add_all(&options->secret_commands, args_values(args, "secret-command"));
	if (refresh && !options->secret_commands.count)
		return error_set(err, "--secret-refresh needs --secret-command; a file is followed "
				      "without it");
	if (refresh &&
	    units_parse_duration(cursor_of_text(refresh), &options->secret_refresh_ms, err) < 0)
		return error_prefix(err, "--secret-refresh %s", refresh);
	if (refresh && !options->secret_refresh_ms)
		return error_set(err, "--secret-refresh must be above zero");
	return 0;
}

int options_load_task(const struct args *args, struct task_options *options, struct error *err)
{
	*options = (struct task_options){
		.name = args_value(args, "task"),
		.log = args_value(args, "log"),
		.group = args_value(args, "group"),
		.sign_key = args_value(args, "sign-key"),
		.upstream_proxy = args_value(args, "upstream-proxy"),
		.address_pool = args_value(args, "address-pool"),
		.labels = mem_check(json_object()),
		.upstream_resolves = args_flag(args, "upstream-resolves"),
		.quiet = args_flag(args, "quiet"),
		.warn = cli_message,
	};
	strings_add_all(&options->inspectable, args_values(args, "inspectable"));
	strings_add_all(&options->published, args_values(args, "publish"));
	strings_add_all(&options->resolvers, args_values(args, "resolver"));
	strings_add_all(&options->upstream_cas, args_values(args, "upstream-ca"));
	if (load_secrets(args, options, err) < 0 || load_asking(args, options, err) < 0 ||
	    options_load_labels(args, options->labels, err) < 0)
		return -1;
	if (options_load_judge(args, &options->judge, err) < 0)
		return -1;
	if (!options->quiet)
		warn_of_outranked(&options->judge);
	return check_answerer(options, err);
}
