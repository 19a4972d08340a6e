/*
 * A task, as its monitor holds it. The process that calls task_open() becomes the monitor:
 *
 *	task_open()	loads the worker, checks the options, claims the name, opens the log
 *	task_prepare()	instructs the worker, and opens the sandbox's namespace, without a link
 *	task_enclose()	builds the fence
 *	task_start()	fetches the CA, and waits for the `start` record
 *	task_serve()	runs the event loop until the task has a cause to end, then cuts the network
 *	task_end()	has `end` written, and reaps the worker
 *	task_free()	at any stage
 */
#pragma once

#include <event2/event.h>
#include <limits.h>

#include "base/json.h"
#include "gateway/shared/pod.h"
#include "gateway/shared/task_cause.h"
#include "netns/fence/fence.h"
#include "policy/judge.h"

#define TASK_LABELS_MAX 64
#define TASK_HOSTS_FILE "hosts" /* in task_folder() */

/* The strings are borrowed, and may be NULL. The rest is owned: see task_options_free(). */
struct task_options {
	struct judge judge;
	const char *name;
	const char *log;
	const char *group;
	const char *sign_key;
	const char *upstream_proxy;
	const char *address_pool;
	const char *placeholder_seed; /* see struct secrets */
	const char *placeholder_tag; /* see secret_tag_placeholders() */
	const char *outer_host; /* see netns/outer_host.h */
	size_t replaceable_ceilings; /* the last so many are a cluster's, which a reload may replace
				      */
	const struct pod *pod; /* only in a cluster's network; borrowed */
	char host_name[HOST_NAME_MAX + 1]; /* a container's own, which is to mean its loopback */
	struct strings secrets, secret_commands, inspectable, resolvers, upstream_cas, published;
	struct strings writable; /* the real paths that the workload can write, as far as known */
	struct strings secret_places; /* task_open() adds the files and folders to keep covered */
	json_t *labels; /* an object of strings */
	json_t *command; /* an array of strings, or NULL */
	json_t *container; /* an object of strings (id, runtime, pid, pod...), or NULL */
	uint64_t timeout_ms; /* 0 for none */
	const char *ask_command;
	uint64_t ask_timeout_ms;
	uint64_t secret_refresh_ms; /* 0 for the default */
	/* Tells the user of a fault that the task outlives. May be NULL. */
	printf_like(1, 2) void (*warn)(const char *format, ...);
	bool has_hosts; /* the names in TASK_HOSTS_FILE, as it is at the time, are the sandbox's own
			 */
	bool upstream_resolves;
	bool quiet;
};

void task_options_free(struct task_options *options);

struct task;

struct task *task_new(void);

/*
 * The worker is a child, in a session of its own, that only task_end() and task_free() may reap.
 * It takes long to load, so a caller with other work to do may call this before task_open() does.
 */
must_check int task_load_worker(struct task *task, struct error *err);

/* `options` must outlive the task, which may change them. */
must_check int task_open(struct task *task, struct task_options *options, struct error *err);

/*
 * Afterwards the caller has left its network namespace, and without root is in a user namespace
 * (fence_open()). SIGPIPE is ignored and the soft limit on descriptors is as it was. No other
 * signal is touched. The dialler is a child as the worker is.
 */
must_check int task_prepare(struct task *task, const struct fence_link *link, struct error *err);

/* Afterwards the caller is in the fence's namespace. */
must_check int task_enclose(struct task *task, struct error *err);

/* Afterwards a workload may run. */
must_check int task_start(struct task *task, struct error *err);

/* The caller may add events of its own. Valid after task_prepare(). */
struct event_base *task_event_base(struct task *task);

/* Makes task_serve() return. The first cause holds, unless it followed from a cut of ours. */
void task_stop(struct task *task, enum task_cause cause);

/* For TASK_LOG_FULL and TASK_FAILURE it fills err. */
enum task_cause task_serve(struct task *task, struct error *err);

/*
 * `exit_status` is the workload's, or -1 if that is not known. Returns the worker's last word,
 * which is untrusted: {"end": the record, "reached": [...], "denied": [...]}. NULL if `end` could
 * not be written.
 */
must_check json_t *task_end(struct task *task, int exit_status, struct error *err);

/* Takes NULL. */
void task_free(struct task *task);

/* task, task_id, log, pid (the monitor's), started, labels, published, and command or container. */
must_check json_t *task_describe(const struct task *task);

/* The same, and the untrusted totals, open_count, open, reached, denied and unresolved. */
must_check json_t *task_status(struct task *task, struct error *err);

/* Takes a `reload` request (control.h). Changes all or nothing. */
must_check int task_reload(struct task *task, const json_t *request, struct error *err);

/* Takes a `refresh` request likewise, and says whether the rules were any different. */
must_check json_t *task_refresh(struct task *task, const json_t *request, struct error *err);

/* Who serves `exec` requests, or NULL. `begin` gets the client's socket, and may take it. */
typedef int task_exec_fn(void *context, int *client, struct error *err);
void task_take_execs(struct task *task, task_exec_fn *begin, void *context);

/* Writes `exec` from {exec_id, command, terminal}, or `exec_end` from {exec_id, exit}. */
must_check int task_log_exec(struct task *task, const json_t *facts, struct error *err);

/* A folder for files that the task's runtime needs, emptied at its end. NULL if it has none. */
const char *task_folder(const struct task *task);

const char *task_name(const struct task *task);
const char *task_log_path(const struct task *task);
const struct fence *task_fence(const struct task *task);

/*
 * Adds NAME=VALUE for what a workload needs: the proxy variables, each secret's placeholder and,
 * if the task inspects TLS, the variables that point clients at task_trust_bundle(), which the
 * caller provides at `bundle_path`.
 */
void task_environment(const struct task *task, const char *bundle_path, struct strings *variables);

/* Whether it has one, or will have once it has started. */
bool task_has_ca(const struct task *task);

/*
 * Has the worker fill the empty files of roots that come on this socket, if there is a CA, by the
 * time that task_start() returns. Takes the socket. Stands in for task_trust_bundle().
 */
void task_fill_trust_files(struct task *task, int socket);

/* Lets the worker get ready for a first connection. */
void task_note_command(struct task *task);

/* Appends the usual roots and the task's CA, or nothing before task_start() has fetched a CA. */
must_check int task_trust_bundle(const struct task *task, struct buffer *pem, struct error *err);

/* The text of a sandbox's /etc/resolv.conf. */
#define TASK_RESOLV_CONF "nameserver " FENCE_GATEWAY_V4 "\n"
