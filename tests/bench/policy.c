/*
 * How long a policy takes to load, and what a decision costs as the list grows. Times are of this
 * thread's CPU; the two sizes take turns, and the best round of each counts. Opens no socket.
 */
#include <sys/mman.h>
#include <sys/param.h>
#include <time.h>

#include "base/file.h"
#include "policy/judge.h"

#define FEW 10
#define MANY 100000
#define QUERIES 200000
#define ROUNDS 15
#define TASK_HOSTS 1000
#define QUERY_SIZE 48

struct subject {
	size_t rules;
	struct judge judge;
	double load_seconds;
};

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static uint32_t scramble(size_t number)
{
	return (uint32_t)(number * 2654435761U);
}

static void die(const char *why)
{
	fprintf(stderr, "bench: %s\n", why);
	exit(1);
}

/* Of each five rules, three are exact, one is `*.x` and one is `.x`. */
static void load(struct subject *subject)
{
	static const char *const marks[] = { "www.", "www.", "www.", "*.", "." };
	auto_close int fd = memfd_create("policy", MFD_CLOEXEC);
	auto_free char *path = mem_printf("/proc/self/fd/%d", fd);
	auto_buffer struct buffer text = { 0 };
	struct error err;

	for (size_t i = 0; i < subject->rules; i++)
		buffer_printf(&text, "%ssite-%08x.example\n", marks[i % 5], scramble(i));
	if (file_write_all(fd, buffer_view(&text)) < 0)
		die("cannot write the policy");
	subject->load_seconds = 1e9;
	for (int round = 0; round < 5; round++) {
		double start, spent;

		judge_free(&subject->judge);
		start = now();
		subject->judge.policy = policy_new();
		if (policy_add_file(subject->judge.policy, path, &err) < 0 ||
		    policy_seal(subject->judge.policy, &err) < 0)
			die(err.text);
		spent = now() - start;
		subject->load_seconds = MIN(subject->load_seconds, spent);
	}
}

/* Every second query is listed. Those are drawn at random from `hosts` of the rules. */
static char *make_queries(const struct subject *subject, size_t hosts)
{
	char *queries = mem_alloc(QUERIES * QUERY_SIZE);

	srand48(1);
	for (size_t i = 0; i < QUERIES; i++) {
		size_t rule = (size_t)lrand48() % hosts * 7919 % subject->rules;

		snprintf(queries + i * QUERY_SIZE, QUERY_SIZE, "www.%s-%08x.example:443",
			 i % 2 ? "site" : "else", scramble(rule));
	}
	return queries;
}

/* What the gateway does for a connection: read the name, judge it, and vet one address. */
static double time_decisions(const struct subject *subject, const char *queries)
{
	const struct ip address = { AF_INET, { 203, 0, 113, 1 } };
	double start = now();
	size_t allowed = 0;

	for (size_t i = 0; i < QUERIES; i++) {
		struct destination destination;

		allowed += destination_parse(cursor_of_text(queries + i * QUERY_SIZE), 0,
					     &destination) &&
			   !judge_destination(&subject->judge, &destination, NULL).reason &&
			   !judge_address(&subject->judge, &destination, &address, NULL).reason;
	}
	if (allowed != QUERIES / 2)
		die("wrong verdicts");
	return (now() - start) * 1e9 / QUERIES;
}

static void compare(const struct subject *few, const struct subject *many, size_t hosts)
{
	auto_free char *few_queries = make_queries(few, hosts);
	auto_free char *many_queries = make_queries(many, hosts);
	double best_few = 1e9, best_many = 1e9;

	for (int round = 0; round < ROUNDS; round++) {
		double with_few = time_decisions(few, few_queries);
		double with_many = time_decisions(many, many_queries);

		best_few = MIN(best_few, with_few);
		best_many = MIN(best_many, with_many);
	}
	printf("decision, up to %6zu hosts in use: %4.0f ns with %d rules, %4.0f ns with %d: %.2f times\n",
	       hosts, best_few, FEW, best_many, MANY, best_many / best_few);
}

int main(void)
{
	struct subject few = { FEW }, many = { MANY };

	load(&few);
	load(&many);
	printf("load of %d rules: %.3f s\n", MANY, many.load_seconds);
	compare(&few, &many, TASK_HOSTS);
	compare(&few, &many, MANY);
	judge_free(&few.judge);
	judge_free(&many.judge);
	return 0;
}
