#include "gateway/tools/doctor/distribution.h"

#include "base/ascii.h"
#include "base/file.h"

#define FILE_MAX 65536

/* The first that the system is, or is like. */
static const struct distribution {
	const char *id, *install, *modules;
} distributions[] = {
	{ "ubuntu", "apt install", "linux-modules-extra-$(uname -r)" },
	{ "debian", "apt install" },
	/* Its later kernels have names like kernel6.12. */
	{ "amzn", "dnf install", "\"kernel*-modules-extra-$(uname -r)\"" },
	{ "fedora", "dnf install", "kernel-modules-extra-$(uname -r)" },
	{ "rhel", "dnf install", "kernel-modules-extra-$(uname -r)" },
	{ "suse", "zypper install" },
	{ "arch", "pacman -S" },
};

static bool names(struct cursor lines, const char *id)
{
	struct cursor line;

	while (cursor_split(&lines, '\n', &line)) {
		if (!cursor_accept(&line, "ID=") && !cursor_accept(&line, "ID_LIKE="))
			continue;
		do {
			if (cursor_is(cursor_span(&line, ascii_is_name_byte), id))
				return true;
		} while (cursor_skip(&line, 1));
	}
	return false;
}

static const struct distribution *recognise(void)
{
	static const struct distribution unknown;
	auto_buffer struct buffer text = { 0 };
	struct error ignored;

	if (file_read("/etc/os-release", FILE_MAX, &text, &ignored) < 0 &&
	    file_read("/usr/lib/os-release", FILE_MAX, &text, &ignored) < 0)
		return &unknown;
	for (size_t i = 0; i < ARRAY_SIZE(distributions); i++)
		if (names(buffer_view(&text), distributions[i].id))
			return &distributions[i];
	return &unknown;
}

char *distribution_install(const char *package)
{
	const char *install = recognise()->install;

	return install ? mem_printf("run `%s %s` as root", install, package)
		       : mem_printf("install the package %s", package);
}

const char *distribution_modules(void)
{
	return recognise()->modules;
}
