#include "gateway/monitor/selinux.h"

#include <sys/xattr.h>

#include "base/file.h"

#define ATTRIBUTE "security.selinux"
#define LABEL_MAX 4096

bool selinux_is_enforcing(void)
{
	auto_buffer struct buffer mode = { 0 };
	struct error ignored;

	return file_read(SELINUX_FOLDER "/enforce", 16, &mode, &ignored) == 0 &&
	       buffer_text(&mode)[0] == '1';
}

/* Empty if the file has none. */
static char *label_of(const char *path)
{
	char label[LABEL_MAX] = "";

	return mem_strdup(getxattr(path, ATTRIBUTE, label, sizeof(label) - 1) > 0 ? label : "");
}

static int set_label(const char *path, const char *label, struct error *err)
{
	int error = setxattr(path, ATTRIBUTE, label, strlen(label) + 1, 0) < 0 ? errno : 0;

	/* On a file system that has one label for all, the container may read it or may not. */
	if (!error || error == ENOTSUP || !selinux_is_enforcing())
		return 0;
	return error_set(err,
			 "cannot give %s the SELinux label %s, without which the container could "
			 "not read it: %s; see `ausearch -m avc -ts recent`",
			 path, label, strerror(error));
}

/* A label is USER:ROLE:TYPE:SENSITIVITY:CATEGORIES, and may stop after its type or sensitivity. */
static char *without_categories(const char *label)
{
	const char *end = label;

	for (int colons = 0; *end && (colons += *end == ':') < 4;)
		end++;
	return mem_strndup(label, (size_t)(end - label));
}

int selinux_share(const char *path, const char *label, struct error *err)
{
	auto_free char *present = label_of(path);
	auto_free char *common = without_categories(label), *theirs = without_categories(present);

	if (strcmp(present, label) == 0)
		return 0;
	return set_label(path, strcmp(theirs, common) == 0 ? common : label, err);
}

int selinux_inherit(int fd, int folder, struct error *err)
{
	auto_free char *from = mem_printf("/proc/self/fd/%d", folder);
	auto_free char *to = mem_printf("/proc/self/fd/%d", fd), *label = label_of(from);

	return label[0] ? set_label(to, label, err) : 0;
}
