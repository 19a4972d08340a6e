#include "gateway/runtime/bwrap/view/account.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/cleanup.h"
#include "gateway/runtime/bwrap/view/view.h"
#include "gateway/shared/dirs.h"

#define SANDBOX_ID 1000
#define SANDBOX_NAME "outgate"
#define OVERFLOW_ID 65534

static bool fits_passwd(const char *text)
{
	return !strpbrk(text, ":\n");
}

static void add_home(struct account *account, const char *home)
{
	char *real = home && home[0] == '/' ? realpath(home, NULL) : NULL;

	if (!real)
		return;
	strings_take(&account->caller_homes, real);
	if (!account->home && fits_passwd(real) && view_can_be_home(real))
		account->home = mem_strdup(real);
}

void account_init(struct account *account)
{
	const struct passwd *caller = getpwuid(geteuid());

	*account = (struct account){ .under_root = dirs_is_root() };
	if (account->under_root) {
		account->host_uid = account->host_gid = ACCOUNT_TASK_IDS + (uid_t)getpid();
		account->uid = account->gid = SANDBOX_ID;
	} else {
		account->host_uid = account->uid = geteuid();
		account->host_gid = account->gid = getegid();
	}
	account->name = mem_strdup(caller && !account->under_root ? caller->pw_name : SANDBOX_NAME);
	add_home(account, getenv("HOME"));
	add_home(account, caller ? caller->pw_dir : NULL);
	if (!account->home)
		account->home = mem_strdup(ACCOUNT_SPARE_HOME);
}

void account_free(struct account *account)
{
	free(account->name);
	free(account->home);
	strings_free(&account->caller_homes);
}

char *account_passwd(const struct account *account)
{
	return mem_printf("%s:x:%u:%u::%s:/bin/sh\n%s%s", account->name, account->uid, account->gid,
			  account->home, account->uid ? "root:x:0:0::/root:/bin/sh\n" : "",
			  account->uid != OVERFLOW_ID ? "nobody:x:65534:65534::/:/bin/false\n"
						      : "");
}

char *account_group(const struct account *account)
{
	return mem_printf("%s:x:%u:\n%s%s", account->name, account->gid,
			  account->gid ? "root:x:0:\n" : "",
			  account->gid != OVERFLOW_ID ? "nogroup:x:65534:\n" : "");
}

int account_become(const struct account *account, struct error *err)
{
	uid_t uid = account->host_uid;
	gid_t gid = account->host_gid;

	if (account->under_root && (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 ||
				    setresuid(uid, uid, uid) < 0))
		return error_set(err,
				 "cannot give the command the uid %u in place of root: %s; "
				 "grant CAP_SETUID and CAP_SETGID, or run as an ordinary user",
				 uid, strerror(errno));
	return 0;
}
