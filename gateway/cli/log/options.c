#include "gateway/cli/log/options.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "base/units.h"

const struct option_set options_log_filters = {
	"Filters",
	(const struct option_spec[]){
		{ "task", "NAME", "a task's name, its task_id, or a pattern such as 'build-*'",
		  true },
		{ "label", "KEY=VALUE", "tasks with this label; KEY alone takes any value", true },
		{ "host", "NAME", "this name or one below it, also as an SNI, Host or CNAME",
		  true },
		{ "destination", "NAME", "exactly this name or address, as `log summary` lists it",
		  true },
		{ "address", "ADDRESS", "this address, or any in a range such as 10.0.0.0/8",
		  true },
		{ "indicators", "FILE",
		  "the names, addresses and URLs in this file, defanged or not", true },
		{ "process", "PROGRAM",
		  "a program's name or path, a pattern such as 'python*', or a pid", true },
		{ "event", "EVENT", "dns, connect, http, close, packet and so on", true },
		{ "verdict", "VERDICT",
		  "allow, which takes in `close`; deny, which takes in `gap`; or ask", true },
		{ "reason", "REASON", "not_listed, metadata and so on", true },
		{ "since", "TIME", "from this UTC date or time, or an age such as 2h" },
		{ "until", "TIME", "up to and including this date or time" },
		{ 0 },
	},
};

const struct option_set options_log_findings = {
	"Findings",
	(const struct option_spec[]){
		{ "large-upload", "SIZE",
		  "what one task sends to one host is large from here (10MB)" },
		{ "baseline", "LOG", "earlier logs, which are compared with but not judged", true },
		{ "accept", "FILE", "reviewed findings, a line each: ID LAST-DAY REASON", true },
		{ 0 },
	},
};

const struct option_set options_log_follow = {
	"Following",
	(const struct option_spec[]){
		{ "follow", NULL, "go on as logs grow and new ones appear, until interrupted" },
		{ 0 },
	},
};

const struct option_set options_log_keys = {
	"Signatures",
	(const struct option_spec[]){
		{ "key", "PUBLIC.pem", "every task must be signed with this key, or one of these",
		  true },
		{ 0 },
	},
};

int log_options_filter(const struct args *args, struct filter *filter, struct error *err)
{
	for (const struct option_spec *spec = options_log_filters.options; spec->name; spec++) {
		const struct strings *values = args_values(args, spec->name);

		for (size_t i = 0; i < values->count; i++)
			if (filter_add(filter, spec->name, values->items[i], err) < 0)
				return error_prefix(err, "--%s", spec->name);
	}
	return 0;
}

void log_options_describe_filter(const struct args *args, struct strings *words)
{
	for (const struct option_spec *spec = options_log_filters.options; spec->name; spec++) {
		const struct strings *values = args_values(args, spec->name);

		for (size_t i = 0; i < values->count; i++)
			strings_take(words, mem_printf("--%s %s", spec->name, values->items[i]));
	}
}

int log_options_summary(const struct args *args, struct summary *summary, struct error *err)
{
	const char *size = args_value(args, "large-upload");
	const struct strings *accepted = args_values(args, "accept");
	const struct strings *earlier = args_values(args, "baseline");

	summary->logs = &args->operands;
	if (size && units_parse_size(cursor_of_text(size), &summary->fleet.large_upload, err) < 0)
		return error_prefix(err, "--large-upload");
	summary->fleet.large_upload += size && !summary->fleet.large_upload;
	for (size_t i = 0; i < accepted->count; i++)
		if (accept_read(&summary->acceptances, accepted->items[i], err) < 0)
			return error_prefix(err, "--accept");
	if (log_options_filter(args, summary->filter, err) < 0 ||
	    log_options_keys(args, &summary->verifier, err) < 0)
		return -1;
	if (earlier->count && fleet_learn(&summary->fleet, earlier, err) < 0)
		return error_prefix(err, "--baseline");
	return 0;
}

int log_options_keys(const struct args *args, struct verifier *verifier, struct error *err)
{
	const struct strings *paths = args_values(args, "key");

	for (size_t i = 0; i < paths->count; i++)
		if (verify_add_key(verifier, paths->items[i], err) < 0)
			return -1;
	return 0;
}

static void announce(const struct log_tally *tally, const uint64_t *matched)
{
	fflush(stdout);
	if (!matched || !tally->records || *matched + tally->repeats == tally->records)
		cli_message("%s", log_tally_format(tally).text);
	else if (*matched)
		cli_message("%" PRIu64 " matched; %s", *matched, log_tally_format(tally).text);
	else
		cli_message("no record matched; %s", log_tally_format(tally).text);
}

int log_conclude(const struct log_tally *tally, const uint64_t *matched)
{
	struct error err;

	announce(tally, matched);
	return log_tally_check(tally, &err) < 0 ? cli_fail(&err, STATUS_USAGE) : STATUS_OK;
}

void log_print_caveats(const struct filter *filter)
{
	auto_with(strings_free) struct strings caveats = { 0 };

	fflush(stdout);
	filter_caveats(filter, &caveats);
	for (size_t i = 0; i < caveats.count; i++)
		cli_message("%s", caveats.items[i]);
}

static void list_entry(void *context, const struct parsed_record *record)
{
	struct log_listing *listing = context;

	if (!filter_match(&listing->filter, record))
		return;
	if (listing->on_terminal)
		log_clear_progress(&listing->reader);
	listing->matched++;
	listing->print(listing, record);
	listing->reader.stop = ferror(stdout);
}

static void flush_listing(struct log_listing *listing)
{
	if (listing->flush)
		listing->flush(listing);
	listing->reader.stop = fflush(stdout) != 0;
}

static void list_idle(void *context)
{
	struct log_listing *listing = context;

	flush_listing(listing);
	if (listing->announced)
		return;
	log_print_caveats(&listing->filter);
	announce(&listing->reader.tally, &listing->matched);
	listing->announced = true;
}

/* Following has no end at which to count the damage. */
static void list_damage(void *context, const char *path, uint64_t line, enum source_item item)
{
	const struct log_listing *listing = context;

	if (listing->announced && item == SOURCE_FAILED)
		cli_message("cannot read %s", path);
	else if (listing->announced)
		cli_message("skipped %s:%" PRIu64, path, line);
}

/* What reads the pipe may be a pager, on the terminal that progress would be shown on. */
static bool output_is_piped(void)
{
	struct stat status;

	return fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode);
}

int log_list(const struct args *args, struct log_listing *listing)
{
	struct error err;
	int result;

	listing->on_terminal = isatty(STDOUT_FILENO);
	listing->reader = (struct log_reader){
		.on_entry = list_entry,
		.on_damage = list_damage,
		.on_idle = list_idle,
		.context = listing,
		.order = args_flag(args, "follow") ? LOG_FOLLOW : LOG_BY_TIME,
		.progress = !output_is_piped(),
	};
	result = log_options_filter(args, &listing->filter, &err);
	if (result == 0)
		result = log_read(&listing->reader, &args->operands, &err);
	flush_listing(listing);
	log_print_caveats(&listing->filter);
	filter_free(&listing->filter);
	return result < 0 ? cli_fail(&err, STATUS_USAGE)
			  : log_conclude(&listing->reader.tally, &listing->matched);
}
