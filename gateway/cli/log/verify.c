#include <inttypes.h>

#include "gateway/cli/commands.h"
#include "gateway/cli/log/options.h"
#include "gateway/tools/log/report/table.h"

static void print_piece(const struct verify_piece *piece, bool colour)
{
	table_print(stdout, colour, STYLE_BOLD, "%s:%" PRIu64 ": ", piece->path,
		    piece->bad_line ? piece->bad_line : piece->last_line);
	table_print(stdout, colour, piece->status == VERIFY_RUNNING ? STYLE_YELLOW : STYLE_RED,
		    "%s", verify_status_names[piece->status]);
	if (piece->task)
		table_print(stdout, colour, STYLE_PLAIN, ": task %s (%s)", piece->task->name,
			    piece->task->key);
	printf(": %s\n", piece->detail);
}

static void print_text(const struct verifier *verifier, bool ok)
{
	auto_free char *conclusion = verify_conclusion(verifier);
	bool colour = table_wants_colour();

	for (size_t i = 0; i < verifier->pieces.count; i++) {
		const struct verify_piece *piece = verifier->pieces.items[i];

		if (piece->status != VERIFY_INTACT)
			print_piece(piece, colour);
	}
	table_print(stdout, colour, ok ? STYLE_GREEN : STYLE_RED, "%s", ok ? "OK" : "FAILED");
	printf(": %s\n", conclusion);
}

static void print_json(const struct verifier *verifier, bool ok, const struct log_tally *tally)
{
	json_t *tasks = mem_check(json_array());
	auto_json json_t *json = mem_check(
		json_pack("{sb sb so so}", "ok", ok, "signatures_checked", verifier->key_count > 0,
			  "tasks", tasks, "read", log_tally_json(tally)));

	for (size_t i = 0; i < verifier->pieces.count; i++) {
		const struct verify_piece *piece = verifier->pieces.items[i];

		if (piece->listed)
			json_array_append_new(tasks, verify_piece_json(piece));
	}
	cli_print_json(json);
}

static int run(const struct args *args)
{
	auto_with(verify_free) struct verifier verifier = { 0 };
	struct log_reader reader = { verify_entry, verify_damage, verify_file_end,
				     .context = &verifier, .progress = true };
	struct error err;
	int status;
	bool ok;

	if (log_options_keys(args, &verifier, &err) < 0 ||
	    log_read(&reader, &args->operands, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	verify_finish(&verifier);
	ok = !verify_count_failures(&verifier) && log_tally_check(&reader.tally, &err) == 0;
	if (args_flag(args, "json"))
		print_json(&verifier, ok, &reader.tally);
	else if (verifier.pieces.count)
		print_text(&verifier, ok);
	status = log_conclude(&reader.tally, NULL);
	return status == STATUS_OK && !ok ? STATUS_NO : status;
}

const struct command command_log_verify = {
	.name = "log verify",
	.operands = "[LOG...]",
	.summary = "Check each task's hash chain and signatures",
	.details =
		"Names the first bad line of each task, and exits with 1 if there is one. A task that still "
		"runs is no failure. Without --key, a log that was rewritten whole passes.\n\n" LOG_OPERANDS_HELP,
	.sets = { &options_log_keys, &options_json },
	.most_operands = COMMAND_ANY_NUMBER,
	.run = run,
};
