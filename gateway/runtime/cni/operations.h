/*
 * The operations of the CNI specification, section 2. An attachment is a task, named by the
 * container's ID. A task's `container` says which network and interface it serves, and a task
 * whose namespace has gone ends by itself. Only `delegate` keeps state: see delegation.h.
 */
#pragma once

#include "gateway/runtime/cni/request.h"

/* Each prints its result, if it has one. */
must_check enum cni_code cni_add(const struct cni_request *request, struct error *err);
must_check enum cni_code cni_del(const struct cni_request *request, struct error *err);
must_check enum cni_code cni_check(const struct cni_request *request, struct error *err);
must_check enum cni_code cni_status(const struct cni_request *request, struct error *err);
must_check enum cni_code cni_gc(const struct cni_request *request, struct error *err);
