#include "policy/reason.h"

static const struct {
	const char *name, *meaning;
} reasons[REASON_COUNT] = {
	[REASON_NONE] = { NULL, "allowed" },
	[REASON_NOT_LISTED] = { "not_listed", "no rule allows this name" },
	[REASON_PORT_NOT_LISTED] = { "port_not_listed", "no rule allows this port" },
	[REASON_REQUEST_NOT_LISTED] = { "request_not_listed", "no rule allows this request" },
	[REASON_DENIED_BY_RULE] = { "denied_by_rule", "a deny rule matches" },
	[REASON_CEILING] = { "ceiling", "a ceiling does not allow it" },
	[REASON_LIMIT] = { "limit", "a limit was reached" },
	[REASON_SECRET_MISUSE] = { "secret_misuse", "a secret may not be sent there" },
	[REASON_METADATA] = { "metadata", "cloud metadata addresses are never reachable" },
	[REASON_HOST_ADDRESS] = { "host_address", "the address belongs to the host itself" },
	[REASON_PRIVATE_ADDRESS] = { "private_address", "the name resolves to a private address" },
	[REASON_DIRECT_ADDRESS] = { "direct_address", "no rule allows this address and port" },
	[REASON_PROTOCOL_NOT_ALLOWED] = { "protocol_not_allowed", "only TCP and DNS may leave" },
	[REASON_NAME_MISMATCH] = { "name_mismatch",
				   "the SNI or Host is not the name that was dialled" },
	[REASON_WRONG_PROTOCOL] = { "wrong_protocol",
				    "the client did not speak the protocol that the rule expects" },
	[REASON_BAD_NAME] = { "bad_name", "the name is not a valid host name" },
	[REASON_BAD_REQUEST] = { "bad_request", "the request is malformed or ambiguous" },
	[REASON_BAD_PACKET] = { "bad_packet", "the packet is malformed, forged or a fragment" },
	[REASON_REF_NOT_LISTED] = { "ref_not_listed", "no rule allows this push" },
	[REASON_OTHER_CREDENTIALS] = { "other_credentials",
				       "this host takes only what the task's AWS keys sign" },
	[REASON_NOT_APPROVED] = { "not_approved", "it needs an approval, and has none" },
	[REASON_EXPIRED] = { "expired", "the rule that allowed it has expired" },
};

const char *reason_name(enum reason reason)
{
	return reasons[reason].name;
}

const char *reason_meaning(enum reason reason)
{
	return reasons[reason].meaning;
}

bool reason_parse(const char *name, enum reason *reason)
{
	for (enum reason each = REASON_NONE + 1; name && each < REASON_COUNT; each++) {
		if (strcmp(name, reasons[each].name) == 0) {
			*reason = each;
			return true;
		}
	}
	return false;
}
