#include "gateway/runtime/oci/task/peers.h"

#include <fcntl.h>
#include <poll.h>

#include "base/file.h"
#include "base/host_path.h"
#include "base/linux.h"
#include "dns/server/standin.h"
#include "gateway/monitor/spawn/spawn.h"
#include "gateway/runtime/oci/oci_json.h"
#include "gateway/runtime/oci/task/container.h"
#include "gateway/runtime/oci/task/hosts.h"
#include "gateway/shared/footprint.h"
#include "netns/hub.h"

#define MEMBER_FILE "member.json"
#define RANGE_SIZE (1U << (32 - HUB_RANGE_PREFIX))

int peers_check_pool(const char *text, struct error *err)
{
	uint32_t first = htonl(HUB_RANGE_FIRST);
	struct ip_range pool, peers = { ip_from_bytes(AF_INET, &first), HUB_RANGE_PREFIX };

	if (standin_parse_pool(text ? text : STANDIN_DEFAULT_POOL, &pool, err) < 0)
		return -1;
	return standin_check_apart(&pool, &peers, "the addresses of a named network's containers",
				   err);
}

static bool is_listed(const json_t *list, const json_t *value)
{
	json_t *item;
	size_t i;

	json_array_foreach(list, i, item)
		if (json_equal(item, value))
			return true;
	return false;
}

/* The names by which `viewer` knows `member`: none unless they share a network. */
static json_t *names_for(const json_t *viewer, const json_t *member)
{
	json_t *known = mem_check(json_array()), *names, *name;
	const char *network;
	size_t i;

	if (!json_equal(json_object_get(viewer, "engine"), json_object_get(member, "engine")))
		return known;
	json_object_foreach(json_object_get(member, "networks"), network, names)
		json_array_foreach(names, i, name)
			if (json_object_get(json_object_get(viewer, "networks"), network) &&
			    !is_listed(known, name))
				json_array_append(known, name);
	return known;
}

static bool are_peers(const json_t *one, const json_t *other)
{
	auto_json json_t *names = names_for(one, other);

	return json_array_size(names) && !json_equal(one, other);
}

static size_t count_at(const json_t *members, const char *address)
{
	size_t i, count = 0;
	json_t *member;

	json_array_foreach(members, i, member)
		count += strcmp(json_get_text(member, "address"), address) == 0;
	return count;
}

/* By the container's name, so that it is the same after a restart: clients keep addresses. */
static struct ip choose_address(const char *name, const json_t *members)
{
	uint32_t place = 0;

	for (; *name; name++)
		place = place * 131 + (uint8_t)*name;
	for (;; place++) {
		uint32_t number = htonl(HUB_RANGE_FIRST + 1 + place % (RANGE_SIZE - 2));
		struct ip address = ip_from_bytes(AF_INET, &number);

		if (!count_at(members, ip_format(&address).text))
			return address;
	}
}

static void add_hosts_line(struct buffer *text, const json_t *viewer, const json_t *member)
{
	auto_json json_t *names = names_for(viewer, member);
	json_t *name;
	size_t i;

	json_array_foreach(names, i, name)
		buffer_printf(text, "%s%s%s%s", i ? "" : json_get_text(member, "address"),
			      i ? " " : "\t", json_string_value(name),
			      i + 1 < json_array_size(names) ? "" : "\n");
}

/* The members are listed under the lock, so that the last writer knows of all. */
static int write_hosts(const json_t *viewer, struct error *err)
{
	const char *folder = json_get_text(viewer, "folder");
	auto_close int lock = hosts_lock(folder, err);
	auto_json json_t *members = container_gather(MEMBER_FILE);
	auto_buffer struct buffer lines = { 0 };
	json_t *member;
	size_t i;

	json_array_foreach(members, i, member)
		add_hosts_line(&lines, viewer, member);
	return lock < 0 ? -1 : hosts_set_peers(folder, buffer_view(&lines), err);
}

/* Returns -1 if it is gone, though another process may have its number. */
static int open_hub(const json_t *member)
{
	auto_free char *path = mem_printf("/proc/%lld/ns/net", json_get_integer(member, "hub"));
	auto_close int hub = open(path, O_RDONLY | O_CLOEXEC);
	struct stat status;

	if (fstat(hub, &status) < 0 ||
	    (json_int_t)status.st_ino != json_get_integer(member, "hub_inode"))
		return -1;
	return take_fd(&hub);
}

/* A peer that ends meanwhile is no fault. */
static int meet(const json_t *peer, struct error *err)
{
	const char *folder = json_get_text(peer, "folder");
	auto_free char *path = path_join(folder, MEMBER_FILE);
	auto_close int hub = open_hub(peer);

	if (hub < 0 || (hub_join(hub, err) == 0 && write_hosts(peer, err) == 0))
		return 0;
	return access(path, F_OK) < 0 ? 0 : -1;
}

static int enrol(json_t *self, const char *folder, int netns, struct error *err)
{
	auto_json json_t *members = container_gather(MEMBER_FILE);
	auto_free char *path = path_join(folder, MEMBER_FILE);
	size_t i, count = 0;
	struct ip address;
	struct stat hub;
	json_t *member;

	json_array_foreach(members, i, member)
		count += are_peers(self, member);
	if (count >= PEERS_MAX || json_array_size(members) >= RANGE_SIZE / 2)
		return error_set(err, "a container can have up to %d peers", PEERS_MAX);
	address = choose_address(json_get_text(self, "name"), members);
	if (hub_enter_new(netns, address, err) < 0)
		return -1;
	if (stat("/proc/self/ns/net", &hub) < 0)
		return error_errno(err, "cannot examine the container's hub");
	json_object_update_new(self, json_pack("{ss so si sI}", "address", ip_format(&address).text,
					       "folder", json_of_text(folder), "hub", (int)getpid(),
					       "hub_inode", (json_int_t)hub.st_ino));
	return oci_json_write(path, self, err);
}

int peers_join(const json_t *task, int netns, struct error *err)
{
	auto_json json_t *self = json_deep_copy(json_object_get(task, "member")), *members = NULL;
	auto_free char *folder = container_folder(task);
	json_t *member;
	size_t i;

	if (enrol(self, folder, netns, err) < 0)
		return -1;
	members = container_gather(MEMBER_FILE);
	if (count_at(members, json_get_text(self, "address")) > 1)
		return error_set(err, "another container took the address %s; start this one again",
				 json_get_text(self, "address"));
	json_array_foreach(members, i, member)
		if (are_peers(self, member) && meet(member, err) < 0)
			return -1;
	return write_hosts(self, err);
}

void peers_hold(const json_t *task)
{
	auto_close int monitor = pidfd_open((pid_t)json_get_integer(task, "pid"), 0);
	struct error ignored;

	if (monitor < 0 || spawn_silence(STDERR_FILENO, &ignored) < 0 || chdir("/") < 0)
		return;
	file_close_others(&monitor, 1);
	footprint_trim();
	TEMP_FAILURE_RETRY(poll(&(struct pollfd){ monitor, POLLIN }, 1, -1));
}
