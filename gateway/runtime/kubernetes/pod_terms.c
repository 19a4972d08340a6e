#include "gateway/runtime/kubernetes/pod_terms.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/file.h"
#include "gateway/monitor/selinux.h"
#include "gateway/shared/policy_statements.h"
#include "gateway/shared/trust_store.h"

#define ROOTS_MAX (32 << 20)

static int connect_to_agent(const char *path)
{
	static const struct timeval patience = { 2L * POD_TERMS_WAIT_SECONDS, 0 };
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience)) < 0 ||
	    connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return -1;
	return take_fd(&fd);
}

json_t *pod_terms_ask(const char *socket, const struct pod_identity *pod, struct error *err)
{
	auto_json json_t *question =
		mem_check(json_pack("{si ss* ss* ss*}", "version", POD_TERMS_VERSION, "namespace",
				    pod->namespace, "name", pod->name, "uid", pod->uid));
	auto_free char *text = mem_check(json_dumps(question, JSON_COMPACT));
	auto_buffer struct buffer reply = { 0 };
	auto_close int fd = connect_to_agent(socket);
	auto_json json_t *terms = NULL;

	if (fd < 0 || send(fd, text, strlen(text), MSG_NOSIGNAL) < 0 || shutdown(fd, SHUT_WR) < 0) {
		error_format_errno(err, "outgate's agent on this node is not running: %s", socket);
		return NULL;
	}
	if (file_read_fd(fd, "the agent's answer", POD_TERMS_SIZE_MAX, &reply, err) < 0)
		return NULL;
	terms = json_loads(buffer_text(&reply), 0, NULL);
	if (json_get_text(terms, "error"))
		error_format(err, "%s", json_get_text(terms, "error"));
	else if (json_get_integer(terms, "version") != POD_TERMS_VERSION)
		error_format(err, "outgate's agent gave no answer of version %d",
			     POD_TERMS_VERSION);
	else
		return take_pointer(&terms);
	return NULL;
}

static void add_texts(struct strings *list, const json_t *texts)
{
	for (size_t i = 0; i < json_array_size(texts); i++)
		if (json_is_string(json_array_get(texts, i)))
			strings_add(list, json_string_value(json_array_get(texts, i)));
}

int pod_terms_apply(const json_t *terms, struct task_options *options, struct error *err)
{
	const json_t *ceilings = json_object_get(terms, "ceilings");

	policy_free(options->judge.policy);
	options->judge.policy = statements_load(json_object_get(terms, "statements"), err);
	if (!options->judge.policy || statements_add_ceilings(&options->judge, ceilings, err) < 0)
		return -1;
	options->replaceable_ceilings = json_array_size(ceilings);
	options->placeholder_tag = json_get_text(terms, "placeholders");
	options->log = json_get_text(terms, "log");
	json_object_update(options->labels, json_object_get(terms, "labels"));
	add_texts(&options->secrets, json_object_get(terms, "secrets"));
	add_texts(&options->inspectable, json_object_get(terms, "inspectable"));
	return 0;
}

/* The pod can write in the folder before it is fenced anew, so nothing there is opened. */
static int supply(int folder, const char *name, struct cursor content, struct error *err)
{
	auto_close int fd = -1;

	unlinkat(folder, name, 0);
	fd = openat(folder, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644);
	if (fd < 0 || fchmod(fd, 0644) < 0 || file_write_all(fd, content) < 0)
		return error_errno(err, "cannot write %s in the pod's volume", name);
	return selinux_inherit(fd, folder, err);
}

/* The pod's variables name the bundle even if its task has no CA. It then has the node's roots. */
static int supply_roots(int folder, const json_t *started, struct error *err)
{
	const char *path = json_get_text(started, "ca_bundle");
	const char *store = path ? json_get_text(started, "java_cacerts") : NULL;
	auto_buffer struct buffer bundle = { 0 }, java = { 0 };

	if (!path)
		path = trust_find_bundle();
	if ((path && file_read(path, ROOTS_MAX, &bundle, err) < 0) ||
	    (store && file_read(store, ROOTS_MAX, &java, err) < 0))
		return -1;
	/* The task's own copies are in the node's memory, and nothing mounts them. */
	if (store && (unlink(store) < 0 || unlink(path) < 0))
		return error_errno(err, "cannot remove the task's copy of the roots");
	if (!store)
		trust_add_java_store(&java, buffer_view(&bundle));
	if (supply(folder, "ca-bundle.pem", buffer_view(&bundle), err) < 0)
		return -1;
	return supply(folder, "cacerts", buffer_view(&java), err);
}

int pod_terms_supply(const json_t *terms, const json_t *started, int netns, struct error *err)
{
	const char *path = json_get_text(terms, "volume") ?: "";
	auto_close int folder = open(path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	auto_free char *proof = NULL;
	struct stat status;

	if (folder < 0 || fstat(netns, &status) < 0)
		return error_errno(err, "cannot open the pod's volume `outgate`, %s", path);
	/* As readlink() spells the namespace. */
	proof = mem_printf("net:[%ju]\n", (uintmax_t)status.st_ino);
	if (supply_roots(folder, started, err) < 0)
		return -1;
	return supply(folder, "fenced", cursor_of_text(proof), err);
}
