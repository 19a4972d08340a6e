#include "gateway/runtime/cni/delegation.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "gateway/monitor/task/pod_cgroup.h"
#include "gateway/runtime/cni/result.h"
#include "netns/link.h"
#include "netns/namespace.h"
#include "netns/netlink.h"

/* A file is NETWORK:CONTAINER:INTERFACE, none of which may hold a colon. */
#define STATE_FOLDER "/var/lib/outgate/cni"
#define DRAFT "%s:draft"
/* Cilium's agent sees only the namespaces here. */
#define SIDE_FOLDER "/run/netns"

static void locate(struct delegation *delegation, const struct cni_request *request,
		   const char *container_id, const char *interface)
{
	delegation->file =
		mem_printf(STATE_FOLDER "/%s:%s:%s", request->network, container_id, interface);
	delegation->side = mem_printf(SIDE_FOLDER "/outgate-%s-%s", container_id, interface);
	delegation->call = (struct plugin_call){ .container_id = container_id,
						 .netns = delegation->side,
						 .interface = interface,
						 .path = request->path };
}

static void recall(struct delegation *delegation)
{
	struct plugin_call *call = &delegation->call;

	call->list = json_object_get(delegation->saved, "list");
	call->args = json_get_text(delegation->saved, "args");
	call->capabilities = json_object_get(delegation->saved, "capabilities");
	if (!call->path || !*call->path)
		call->path = json_get_text(delegation->saved, "path");
}

static int save(const struct delegation *delegation, struct error *err)
{
	auto_free char *draft = mem_printf(DRAFT, delegation->file);
	auto_free char *text = mem_check(json_dumps(delegation->saved, JSON_COMPACT));
	auto_close int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);

	if (fd >= 0 && file_write_all(fd, cursor_of_text(text)) == 0 &&
	    rename(draft, delegation->file) == 0)
		return 0;
	error_format_errno(err, "cannot write %s", delegation->file);
	unlink(draft);
	return -1;
}

static int pin_own_namespace(const char *path, struct error *err)
{
	auto_close int point = open(path, O_RDONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0444);
	auto_close int route = netlink_open(NETLINK_ROUTE, 0);

	if (point < 0 || mount("/proc/self/ns/net", path, NULL, MS_BIND, NULL) < 0)
		return error_errno(err, "cannot pin the side namespace at %s", path);
	if (route < 0 || link_set_up((struct link){ route, LINK_LOOPBACK }) < 0)
		return error_errno(err, "cannot bring the side namespace's loopback up");
	return 0;
}

static int make_side(const char *path, struct error *err)
{
	auto_close int node = namespace_open(err);
	int result;

	if (node < 0 || file_make_folders(SIDE_FOLDER, 0755, err) < 0 ||
	    namespace_enter_new(err) < 0)
		return -1;
	result = pin_own_namespace(path, err);
	/* No plugin may run anywhere else, not even to undo. */
	if (namespace_enter(node, err) < 0)
		abort();
	return result;
}

static int remove_file(const char *path, struct error *err)
{
	if (access(path, F_OK) == 0 && unlink(path) < 0)
		return error_errno(err, "cannot remove %s", path);
	return 0;
}

/* A list that can no longer be run, or never could, gives way to its successor in the folder. */
static int run_del(const struct delegation *delegation, const char *folder, struct error *err)
{
	struct plugin_call call = delegation->call;
	auto_json json_t *current = NULL;
	struct error second;
	struct statfs side;

	/* As a runtime does after the node has restarted. */
	if (statfs(call.netns, &side) < 0 || side.f_type != NSFS_MAGIC)
		call.netns = NULL;
	if (call.list && plugin_list_del(&call, delegation_result(delegation), err) == 0)
		return 0;
	if (!call.list && !folder)
		return 0;
	current = folder ? plugin_list_load(folder, call.list ? &second : err) : NULL;
	if (!current || json_equal(current, call.list) ||
	    (call.list && !cni_member_is(current, "name", json_get_text(call.list, "name"))))
		return -1;
	call.list = current;
	return plugin_list_del(&call, NULL, err);
}

/* `folder` may be NULL. */
static int dissolve(const struct delegation *delegation, const char *folder, struct error *err)
{
	auto_free char *draft = mem_printf(DRAFT, delegation->file);

	pod_cgroup_remove(delegation_cgroup(delegation));
	if (run_del(delegation, folder, err) < 0)
		return -1;
	umount2(delegation->side, MNT_DETACH);
	if (remove_file(delegation->side, err) < 0 || remove_file(draft, err) < 0)
		return -1;
	return remove_file(delegation->file, err);
}

void delegation_undo(struct delegation *delegation)
{
	struct error unsaid;

	dissolve(delegation, NULL, &unsaid);
}

static int run_add(struct delegation *delegation, struct error *err)
{
	json_t *result = NULL;
	int outcome = plugin_list_add(&delegation->call, &result, err);

	json_object_set_new(delegation->saved, "result", result);
	return outcome < 0 ? -1 : save(delegation, err);
}

enum cni_code delegation_add(struct delegation *delegation, const struct cni_request *request,
			     const char *folder, struct error *err)
{
	json_t *list;

	/* A new task would give the stand-in addresses that the pod remembers to other names. */
	if (delegation_find(delegation, request, request->container_id, request->interface))
		return cni_fail(
			CNI_TASK_FAILED, err,
			"the container %s has been attached before; delete it, and make a new one",
			request->container_id);
	list = plugin_list_load(folder, err);
	if (!list)
		return CNI_DELEGATE_FAILED;
	delegation->saved = mem_check(
		json_pack("{so so so sO*}", "list", list, "args",
			  json_of_text(request->args ? request->args : ""), "path",
			  json_of_text(request->path ? request->path : ""), "capabilities",
			  json_object_get(request->config, "runtimeConfig")));
	recall(delegation);
	if (plugin_list_find_programs(&delegation->call, err) < 0)
		return CNI_DELEGATE_FAILED;
	if (file_make_folders(STATE_FOLDER, 0755, err) < 0 || save(delegation, err) < 0)
		return CNI_IO_FAILURE;
	if (make_side(delegation->side, err) == 0 && run_add(delegation, err) == 0)
		return CNI_OK;
	delegation_undo(delegation);
	return CNI_DELEGATE_FAILED;
}

/* A power cut may have left the file empty. It then has no list. */
bool delegation_find(struct delegation *delegation, const struct cni_request *request,
		     const char *container_id, const char *interface)
{
	locate(delegation, request, container_id, interface);
	if (access(delegation->file, F_OK) < 0)
		return false;
	delegation->saved = json_load_file(delegation->file, 0, NULL);
	recall(delegation);
	return true;
}

const char *delegation_cgroup(const struct delegation *delegation)
{
	return json_get_text(delegation->call.capabilities, "cgroupPath");
}

const json_t *delegation_result(const struct delegation *delegation)
{
	return json_object_get(delegation->saved, "result");
}

int delegation_addresses(const struct delegation *delegation, struct fence_addresses *addresses,
			 struct error *err)
{
	if (cni_result_read_addresses(delegation_result(delegation), delegation->call.netns,
				      delegation->call.interface, addresses, err) < 0)
		return error_prefix(err, "the cluster's network");
	return 0;
}

int delegation_check(const struct delegation *delegation, struct error *err)
{
	return plugin_list_check(&delegation->call, delegation_result(delegation), err);
}

void delegation_free(struct delegation *delegation)
{
	free(delegation->file);
	free(delegation->side);
	json_decref(delegation->saved);
}

enum cni_code delegation_del(const struct cni_request *request, const char *container_id,
			     const char *interface, struct error *err)
{
	auto_with(delegation_free) struct delegation delegation = { 0 };
	auto_free char *draft = NULL;

	if (delegation_find(&delegation, request, container_id, interface))
		return dissolve(&delegation, json_get_text(request->config, "delegate"), err) < 0
			       ? CNI_DELEGATE_FAILED
			       : CNI_OK;
	draft = mem_printf(DRAFT, delegation.file);
	unlink(draft);
	return CNI_OK;
}

enum cni_code delegation_gc(const struct cni_request *request, const json_t *valid,
			    struct error *err)
{
	auto_with(strings_free) struct strings files = { 0 };
	enum cni_code code = CNI_OK;
	struct error failure;

	if (file_list(AT_FDCWD, STATE_FOLDER, &files) < 0 && errno != ENOENT && errno != EACCES)
		return cni_fail(CNI_IO_FAILURE, err, "cannot list " STATE_FOLDER ": %s",
				strerror(errno));
	for (size_t i = 0; i < files.count; i++) {
		char *rest = files.items[i];
		const char *network = strsep(&rest, ":"), *id = strsep(&rest, ":");
		const char *interface = strsep(&rest, ":");

		if (interface && strcmp(network, request->network) == 0 &&
		    !cni_find_item(valid, "containerID", id, "ifname", interface) &&
		    delegation_del(request, id, interface, &failure))
			code = cni_fail(CNI_DELEGATE_FAILED, err, "%s", failure.text);
	}
	return code;
}

int delegation_status(const struct cni_request *request, const char *folder, struct error *err)
{
	auto_json json_t *list = plugin_list_load(folder, err);
	const struct plugin_call call = { list, .path = request->path };

	if (!list || plugin_list_find_programs(&call, err) < 0)
		return -1;
	return plugin_list_status(&call, err);
}
