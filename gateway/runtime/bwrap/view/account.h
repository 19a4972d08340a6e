/* Who the workload is, to the host and to itself. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/memory.h"

/* The home of a workload whose caller has none that could be replaced by an empty one. */
#define ACCOUNT_SPARE_HOME "/run/outgate/home"

/*
 * A process with the workload's uid could enter the sandbox, and through its id-mapped folders make
 * setuid files of root's. So that uid is not `nobody`, but the monitor's PID above this base, in a
 * range that neither accounts, subordinate ids nor systemd's containers are given.
 */
#define ACCOUNT_TASK_IDS 0x70000000U

struct account {
	bool under_root;
	/* On the host: the caller's or, under root, ids that only this task has. */
	uid_t host_uid;
	gid_t host_gid;
	/* In the sandbox. */
	uid_t uid;
	gid_t gid;
	char *name;
	char *home;
	struct strings caller_homes; /* real paths, from HOME and from the user database */
};

void account_init(struct account *account);
void account_free(struct account *account);

/* The sandbox's /etc/passwd and /etc/group. */
must_check char *account_passwd(const struct account *account);
must_check char *account_group(const struct account *account);

/* Under root, gives up root for good. */
must_check int account_become(const struct account *account, struct error *err);
