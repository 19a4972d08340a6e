/* `outgate doctor`: whether this machine, for this user, has all that a task needs. */
#pragma once

#include <stddef.h>

#include "base/error.h"

enum doctor_status {
	DOCTOR_OK,
	DOCTOR_WARNING, /* something optional is missing */
	DOCTOR_FAILED,
	DOCTOR_SKIPPED, /* it rests on a check that failed */
};

struct doctor_finding {
	const char *name;
	enum doctor_status status;
	const char *detail;
	const char *cure; /* only for a warning or a failure */
};

/* The finding lasts for the call. */
typedef void doctor_report_fn(void *context, const struct doctor_finding *finding);

/* Runs every check. Returns how many failed. */
size_t doctor_examine(doctor_report_fn *report, void *context);
