/*
 * The names in a container's /etc/hosts, for clients that ask the DNS all the same: nginx, dig, or
 * any that looks for an IPv6 address of a name that has only an IPv4 one.
 */
#pragma once

#include "dns/server/server.h"

/* Answers if the text, in the form of hosts(5), has the name. That is no attempt to leave. */
bool dns_hosts_reply(struct dns_question *question, struct cursor hosts);
