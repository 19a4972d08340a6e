#include "gateway/runtime/oci/task/late_links.h"

#include <fcntl.h>
#include <linux/netlink.h>
#include <sys/wait.h>

#include "base/file.h"
#include "netns/link.h"
#include "netns/namespace.h"
#include "netns/netlink.h"

#define ROUTE_TABLE_MAX (1 << 20)
#define ANY_V6 "00000000000000000000000000000000 00 "

/* Docker's route would clash with the fence's and fail the start, but that is Docker's choice. */
static int check_internal(json_int_t pid, const char *link, struct error *err)
{
	auto_free char *v4 = mem_printf("/proc/%lld/net/route", pid);
	auto_free char *v6 = mem_printf("/proc/%lld/net/ipv6_route", pid);
	auto_free char *start = mem_printf("%s\t00000000\t", link), *end = mem_printf(" %s", link);
	auto_buffer struct buffer routes = { 0 };
	struct cursor lines, line;

	if (file_read(v4, ROUTE_TABLE_MAX, &routes, err) < 0 ||
	    (file_read(v6, ROUTE_TABLE_MAX, &routes, err) < 0 && errno != ENOENT))
		return -1;
	for (lines = buffer_view(&routes); cursor_split(&lines, '\n', &line);)
		if (cursor_accept(&line, start) ||
		    (cursor_accept(&line, ANY_V6) && cursor_ends_with(line, end)))
			return error_set(err,
					 "Docker's resolver would be a way around the gateway; "
					 "make each of the container's networks internal");
	return 0;
}

static int delete_inside(json_int_t pid, json_t *links)
{
	auto_free char *path = mem_printf("/proc/%lld/ns/net", pid);
	struct error ignored;
	struct link link;
	const char *name;
	json_t *value;

	if (namespace_enter(open(path, O_RDONLY | O_CLOEXEC), &ignored) < 0)
		return -1;
	link.route = netlink_open(NETLINK_ROUTE, 0);
	json_object_foreach(links, name, value)
		if (link_find(&link, name) < 0 || link_delete(link) < 0)
			return -1;
	return 0;
}

/* In a child, since a rootless caller could not always return to its own namespace. */
int late_links_delete(json_int_t pid, json_t *links, struct error *err)
{
	const char *name;
	json_t *value;
	pid_t child;
	int status;

	json_object_foreach(links, name, value)
		if (check_internal(pid, name, err) < 0)
			return -1;
	child = fork();
	if (child == 0)
		_exit(delete_inside(pid, links) < 0 ? errno : 0);
	if (child < 0 || TEMP_FAILURE_RETRY(waitpid(child, &status, 0)) < 0)
		return error_errno(err, "cannot delete Docker's links");
	errno = WIFEXITED(status) ? WEXITSTATUS(status) : EINTR;
	return errno ? error_errno(err, "cannot delete Docker's links") : 0;
}
