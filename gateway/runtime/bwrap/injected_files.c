#include "gateway/runtime/bwrap/injected_files.h"

#include <sys/stat.h>

#include "base/file.h"
#include "base/host_path.h"
#include "gateway/monitor/task.h"
#include "gateway/runtime/bwrap/environment.h"
#include "gateway/runtime/bwrap/stub/stub.h"
#include "gateway/runtime/bwrap/sysfs.h"
#include "gateway/runtime/bwrap/view/ssh_config.h"

#define KNOWN_HOSTS ".ssh/known_hosts"
#define KNOWN_HOSTS_MAX (16 << 20)

/* The host's may name modules that talk to its daemons. */
#define NSSWITCH_CONF                                                                        \
	"passwd: files\ngroup: files\nhosts: files dns\nnetworks: files\nprotocols: files\n" \
	"services: files\n"

static char *hosts_text(void)
{
	auto_with(strings_free) struct strings names = { 0 };
	auto_buffer struct buffer text = { 0 };

	buffer_add_text(&text, "127.0.0.1 localhost localhost.localdomain\n"
			       "::1 localhost ip6-localhost ip6-loopback\n");
	environment_host_names(&names);
	for (size_t i = 0; i < names.count; i++)
		buffer_printf(&text, "127.0.1.1 %s\n::1 %s\n", names.items[i], names.items[i]);
	return mem_strdup(buffer_text(&text));
}

/* A socket that --ro or --rw names is opened to the workload. Under root, its mode would not. */
static void add_socket_list(struct view *view)
{
	auto_buffer struct buffer list = { 0 };
	struct stat file;

	for (struct view_entry *entry = view->entries; entry < view->entries + view->count;
	     entry++) {
		if ((entry->kind != VIEW_READABLE && entry->kind != VIEW_WRITABLE) ||
		    lstat(entry->path, &file) < 0 || !S_ISSOCK(file.st_mode))
			continue;
		buffer_add(&list, entry->path, strlen(entry->path) + 1);
		entry->owned = true;
	}
	if (list.size)
		view_add_file(view, STUB_SOCKETS, buffer_view(&list));
}

/* A link may lead to it among the user's dotfiles, but not to a key. */
static void add_known_hosts(struct view *view, const struct account *account)
{
	auto_free char *inside = path_join(account->home, KNOWN_HOSTS);

	for (size_t i = 0; i < account->caller_homes.count && !view_shows(view, inside); i++) {
		auto_free char *path = path_join(account->caller_homes.items[i], KNOWN_HOSTS);
		auto_free char *real = realpath(path, NULL);
		auto_buffer struct buffer text = { 0 };
		struct error ignored;
		struct stat file;

		if (real && strstr(basename(real), "known_hosts") && stat(real, &file) == 0 &&
		    S_ISREG(file.st_mode) && file_read(real, KNOWN_HOSTS_MAX, &text, &ignored) == 0)
			view_add_seed(view, inside, buffer_view(&text));
	}
}

int injected_files_add_basics(struct view *view, const struct account *account, struct error *err)
{
	auto_free char *hosts = hosts_text();
	auto_free char *passwd = account_passwd(account), *group = account_group(account);
	const char *const files[][2] = {
		{ "/etc/resolv.conf", TASK_RESOLV_CONF },
		{ "/etc/nsswitch.conf", NSSWITCH_CONF },
		{ "/etc/hosts", hosts },
		{ "/etc/passwd", passwd },
		{ "/etc/group", group },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++)
		if (view_add_etc_file(view, files[i][0], files[i][1], err) < 0)
			return -1;
	add_socket_list(view);
	add_known_hosts(view, account);
	ssh_config_add(view, account->home);
	sysfs_add(view);
	view_add_file(view, STUB_PATH,
		      cursor_of(stub_image, (size_t)(stub_image_end - stub_image)));
	view_add(view, VIEW_FILE, STUB_PATH)->executable = true;
	return 0;
}
