/*
 * The host's addresses, for a monitor that was started in a network namespace whose way out is a
 * program on the host, as under rootless Docker. Netlink tells only of the namespace's own, and
 * that program reaches the host's as it does any other.
 */
#pragma once

#include "base/error.h"
#include "base/ip.h"

/* Adds them to list->items. `tables` is /proc/PID/net for any process in the host's namespace. */
must_check int outer_host_list(const char *tables, struct ip_list *list, struct error *err);
