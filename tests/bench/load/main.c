#include <arpa/inet.h>
#include <getopt.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "tests/bench/load/load.h"

static const struct {
	const char *name;
	void (*run)(const struct job *job);
} commands[] = {
	{ "tunnels", churn_run },	 { "download", tunnel_download },
	{ "upload", tunnel_upload },	 { "trips", tunnel_round_trips },
	{ "hold", tunnel_hold },	 { "questions", questions_run },
	{ "requests", https_request },	 { "origin", origin_serve },
	{ "https-origin", https_serve }, { "time", meter_command },
	{ "delay", delay_serve },
};

static const struct option options[] = {
	{ "address", required_argument, NULL, 'a' },
	{ "port", required_argument, NULL, 'p' },
	{ "proxy", no_argument, NULL, 'x' },
	{ "seconds", required_argument, NULL, 's' },
	{ "most", required_argument, NULL, 'm' },
	{ "parallel", required_argument, NULL, 'j' },
	{ "names", required_argument, NULL, 'n' },
	{ "user", required_argument, NULL, 'u' },
	{ "contender", required_argument, NULL, 'c' },
	{ "origin", required_argument, NULL, 'o' },
	{ "orphans", no_argument, NULL, 'r' },
	{ "token", required_argument, NULL, 't' },
	{ 0 },
};

static double number(double least, double most)
{
	char *end;
	double value = strtod(optarg, &end);

	if (*end || !(value >= least && value <= most))
		errx(2, "'%s' is not a number from %g to %g", optarg, least, most);
	return value;
}

static void add_clock(struct clocks *clocks, pid_t pid)
{
	if (clocks->count == ARRAY_SIZE(clocks->items) ||
	    clock_getcpuclockid(pid, &clocks->items[clocks->count++]))
		errx(1, "cannot follow process %d", pid);
}

static void set_option(struct job *job, int option)
{
	switch (option) {
	case 'a':
		if (!inet_pton(AF_INET, optarg, &job->address.sin_addr))
			errx(2, "'%s' is not an IPv4 address", optarg);
		break;
	case 'p':
		job->address.sin_port = htons((uint16_t)number(1, 65535));
		break;
	case 'x':
		job->proxy = true;
		break;
	case 'r':
		job->orphans = true;
		break;
	case 't':
		job->token = optarg;
		break;
	case 's':
		job->seconds = number(0.01, 60);
		break;
	case 'm':
		job->most = (unsigned int)number(1, 1e8);
		break;
	case 'j':
		job->parallel = (unsigned int)number(1, 1024);
		break;
	case 'n':
		job->names = (unsigned int)number(1, 100000);
		break;
	case 'u':
		job->user = (unsigned int)number(0, 65534);
		break;
	case 'c':
	case 'o':
		add_clock(option == 'c' ? &job->contender : &job->load, (pid_t)number(1, 1 << 22));
		break;
	default:
		exit(2);
	}
}

int main(int argc, char **argv)
{
	struct job job = {
		{ AF_INET }, .seconds = 60, .most = 100000000, .parallel = 32, .names = 1
	};
	int option;

	if (access("/run/lab/control", F_OK) < 0)
		errx(2, "this runs only in the lab: use `make bench`");
	signal(SIGPIPE, SIG_IGN);
	add_clock(&job.load, 0);
	while ((option = getopt_long(argc, argv, "", options, NULL)) != -1)
		set_option(&job, option);
	job.operands = argv + optind + 1;
	for (size_t i = 0; optind < argc && i < ARRAY_SIZE(commands); i++) {
		if (!strcmp(argv[optind], commands[i].name)) {
			commands[i].run(&job);
			return 0;
		}
	}
	errx(2, "usage: load COMMAND [OPTION...] [-- OPERAND...]");
}
