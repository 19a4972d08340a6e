#include "gateway/runtime/bwrap/git/imports.h"

#include <sys/stat.h>

#include "base/host_path.h"
#include "gateway/runtime/bwrap/git/config/inert.h"

/* What `python -X importtime` lists for pre-commit, and what other versions of either may add. */
static const char modules[] =
	"pre_commit cfgv identify yaml nodeenv virtualenv ukkonen importlib_metadata zipp "
	"typing_extensions abc annotationlib argparse array ast base64 binascii bisect bz2 calendar "
	"collections compression concurrent configparser contextlib contextvars copy copyreg csv "
	"dataclasses datetime dis email enum fcntl fnmatch functools gettext glob grp gzip hashlib "
	"heapq http importlib inspect ipaddress json keyword linecache locale logging lzma math "
	"msvcrt multiprocessing nt ntpath numbers opcode operator org pathlib pickle pkgutil "
	"platform pyexpat queue quopri random re reprlib runpy select selectors shlex shutil signal "
	"socket sqlite3 sre_compile sre_constants sre_parse ssl string struct subprocess sysconfig "
	"tarfile tempfile termios textwrap threading token tokenize traceback types typing "
	"unicodedata urllib warnings weakref winreg xml zipfile zlib __future__";

/* Python's own private modules begin with one underscore. */
static bool shadows(const char *folder, const char *name)
{
	return ((name[0] == '_' && name[1] != '_') || git_is_among(name, modules)) &&
	       git_may_have(folder, ".pre-commit-config.yaml");
}

static bool is_package(const char *path)
{
	auto_free char *parent = path_parent(path);

	return shadows(parent, basename(path));
}

enum git_role git_role_of_import(const char *path, mode_t type)
{
	const char *name = basename(path), *ending = strrchr(name, '.');
	bool is_module = ending && git_is_among(ending, ".py .pyc .so");
	auto_free char *parent = NULL, *stem = NULL;

	if (!is_module && !S_ISDIR(type) && !S_ISLNK(type))
		return GIT_NOTHING;
	parent = path_parent(path);
	stem = mem_strndup(name, is_module ? strcspn(name, ".") : strlen(name));
	/* `copy` tries Jython's org.python.core, which takes no `__init__` since no other has it.
	 */
	if (strcmp(stem, "__init__") == 0 ||
	    (strcmp(stem, "python") == 0 && strcmp(basename(parent), "org") == 0))
		return is_package(parent) ? GIT_PROGRAM : GIT_NOTHING;
	if (!shadows(parent, stem))
		return GIT_NOTHING;
	return is_module ? GIT_PROGRAM : GIT_ON_THE_WAY;
}
