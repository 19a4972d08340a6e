#include "gateway/monitor/spawn/answer.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "gateway/monitor/spawn/tap.h"
#include "gateway/monitor/task/monitor.h"
#include "gateway/shared/trust_store.h"

/* Writes in place, since the file may be mounted already. Its path goes in the answer. */
static int provide(json_t *answer, const struct task *task, const char *key, const char *name,
		   struct cursor content, struct error *err)
{
	auto_free char *path = mem_printf("%s/%s", task_folder(task), name);
	auto_close int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);

	if (fd < 0 || fchmod(fd, 0644) < 0 || file_write_all(fd, content) < 0)
		return error_errno(err, "cannot write %s", path);
	json_object_set_new(answer, key, json_of_text(path));
	return 0;
}

static int provide_roots(json_t *answer, const struct task *task, struct error *err)
{
	auto_buffer struct buffer bundle = { 0 }, store = { 0 };

	if (!task->plan.inspectable_count)
		return 0;
	if (task_trust_bundle(task, &bundle, err) < 0)
		return -1;
	if (bundle.size)
		trust_add_java_store(&store, buffer_view(&bundle));
	if (provide(answer, task, "ca_bundle", "ca-bundle.pem", buffer_view(&bundle), err) < 0)
		return -1;
	return provide(answer, task, "java_cacerts", "cacerts", buffer_view(&store), err);
}

static json_t *describe_environment(const json_t *answer, const struct task *task)
{
	auto_with(strings_free) struct strings variables = { 0 };
	json_t *env = mem_check(json_object());

	task_environment(task, json_get_text(answer, "ca_bundle"), &variables);
	for (size_t i = 0; i < variables.count; i++) {
		char *value = variables.items[i];
		const char *name = strsep(&value, "=");

		json_object_set_new(env, name, json_of_text(value));
	}
	return env;
}

int spawn_answer_add_supplies(json_t *answer, const struct task *task, struct error *err)
{
	struct cursor resolv_conf = cursor_of_text(TASK_RESOLV_CONF);

	if (provide(answer, task, "resolv_conf", "resolv.conf", resolv_conf, err) < 0 ||
	    provide_roots(answer, task, err) < 0)
		return -1;
	json_object_set_new(answer, "env", describe_environment(answer, task));
	return 0;
}

int spawn_answer_add_fence(json_t *answer, const struct task *task, int kind, struct error *err)
{
	const struct fence *fence = task_fence(task);
	pid_t self = getpid();

	if (kind == FENCE_NEW)
		json_object_set_new(answer, "netns",
				    json_sprintf("/proc/%d/fd/%d", self, fence_sandbox_fd(fence)));
	if (kind == FENCE_TAP) {
		json_object_set_new(answer, "netns", json_sprintf("/proc/%d/ns/net", self));
		json_object_set_new(answer, "tap", tap_describe());
	}
	if (fence_in_user_namespace(fence))
		json_object_set_new(answer, "userns", json_sprintf("/proc/%d/ns/user", self));
	return provide_roots(answer, task, err);
}
