/*
 * The checks. All but that of cgroups run in a process that ends after them, so they may change
 * their namespaces. Each calls what a task would call, and fills `note` either way: with what it
 * found, or with an error, whose cure follows its first semicolon.
 */
#pragma once

#include "base/error.h"

/* A result beside 0 and -1: a fault that tasks can live with. */
#define DOCTOR_ONLY_WARN 100

/* kernel.c */
must_check int doctor_check_kernel(struct error *note);
must_check int doctor_check_namespaces(struct error *note);
must_check int doctor_check_veth(struct error *note);
must_check int doctor_check_nftables(struct error *note);
must_check int doctor_check_nflog(struct error *note);

/* Moves into a new network namespace, and makes sure that it has no link but loopback. */
must_check int doctor_seal(struct error *err);

/* security.c */
must_check int doctor_check_apparmor(struct error *note);
must_check int doctor_check_selinux(struct error *note);
must_check int doctor_check_seccomp(struct error *note);

/* machine.c */
must_check int doctor_check_bubblewrap(struct error *note);
must_check int doctor_check_cgroups(struct error *note);
must_check int doctor_check_resolver(struct error *note);
must_check int doctor_check_ceiling(struct error *note);
must_check int doctor_check_log_folder(struct error *note);
must_check int doctor_check_task_folder(struct error *note);

/* proof.c, trial.c */
must_check int doctor_check_fence(struct error *note);
must_check int doctor_check_run(struct error *note);
