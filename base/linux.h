/*
 * The system calls that glibc wraps only since 2.36, and close_range() since 2.34, under their
 * usual names. Include this in place of <sys/pidfd.h>. These are used whatever the C library has,
 * so that every build runs the same code. They are inline for the sandbox's stub.
 */
#pragma once

#include <fcntl.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

/* After <sys/mount.h>, whose enums its macros would break. */
#ifndef FSOPEN_CLOEXEC
#include <linux/mount.h>
#endif
#include <linux/close_range.h>

/* Since Linux 5.15. Before, a buffer whose size was set stays at that size, which is only slower.
 */
#ifndef SO_BUF_LOCK
#define SO_BUF_LOCK 72
#endif

#define close_range linux_close_range
#define fsconfig linux_fsconfig
#define fsmount linux_fsmount
#define fsopen linux_fsopen
#define mount_setattr linux_mount_setattr
#define move_mount linux_move_mount
#define open_tree linux_open_tree
#define pidfd_getfd linux_pidfd_getfd
#define pidfd_open linux_pidfd_open
#define pidfd_send_signal linux_pidfd_send_signal

static inline int close_range(unsigned int first, unsigned int last, int flags)
{
	return (int)syscall(SYS_close_range, first, last, flags);
}

static inline int fsconfig(int context, unsigned int command, const char *key, const void *value,
			   int number)
{
	return (int)syscall(SYS_fsconfig, context, command, key, value, number);
}

static inline int fsmount(int context, unsigned int flags, unsigned int attributes)
{
	return (int)syscall(SYS_fsmount, context, flags, attributes);
}

static inline int fsopen(const char *type, unsigned int flags)
{
	return (int)syscall(SYS_fsopen, type, flags);
}

static inline int mount_setattr(int folder, const char *path, unsigned int flags,
				struct mount_attr *attributes, size_t size)
{
	return (int)syscall(SYS_mount_setattr, folder, path, flags, attributes, size);
}

static inline int move_mount(int from_folder, const char *from, int to_folder, const char *to,
			     unsigned int flags)
{
	return (int)syscall(SYS_move_mount, from_folder, from, to_folder, to, flags);
}

static inline int open_tree(int folder, const char *path, unsigned int flags)
{
	return (int)syscall(SYS_open_tree, folder, path, flags);
}

static inline int pidfd_getfd(int process, int fd, unsigned int flags)
{
	return (int)syscall(SYS_pidfd_getfd, process, fd, flags);
}

static inline int pidfd_open(pid_t pid, unsigned int flags)
{
	return (int)syscall(SYS_pidfd_open, pid, flags);
}

static inline int pidfd_send_signal(int process, int number, siginfo_t *info, unsigned int flags)
{
	return (int)syscall(SYS_pidfd_send_signal, process, number, info, flags);
}
