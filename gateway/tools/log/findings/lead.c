#include "gateway/tools/log/findings/lead.h"

#include <stdlib.h>

#include "base/cleanup.h"
#include "base/memory.h"

const struct finding_spec finding_specs[FINDING_KIND_COUNT] = {
	[FINDING_TAMPERING] = { "tampering", "The log cannot be trusted", SEVERITY_HIGH },
	[FINDING_MISSING_END] = { "missing_end", "The log was cut, or its task killed",
				  SEVERITY_HIGH },
	[FINDING_METADATA] = { "metadata", "Tried to reach cloud metadata", SEVERITY_HIGH,
			       .filter = "reason=metadata" },
	[FINDING_UPLOAD_AFTER_DENIAL] = { "upload_after_denial", "Uploaded after a denial",
					  SEVERITY_HIGH, true },
	[FINDING_DNS_TUNNEL] = { "dns_tunnel", "Likely DNS tunnel", SEVERITY_HIGH, true },
	[FINDING_SECRET_MISUSE] = { "secret_misuse", "Aimed a secret at the wrong place",
				    SEVERITY_HIGH, .filter = "reason=secret_misuse" },
	[FINDING_OTHER_CREDENTIALS] = { "other_credentials", "Signed a request with other keys",
					SEVERITY_HIGH, .filter = "reason=other_credentials" },
	[FINDING_NAME_MISMATCH] = { "name_mismatch", "Named one host and asked for another",
				    SEVERITY_HIGH, .filter = "reason=name_mismatch" },
	[FINDING_PORT_SCAN] = { "port_scan", "Port scan", SEVERITY_MEDIUM, true },
	[FINDING_ADDRESS_SCAN] = { "address_scan", "Address scan", SEVERITY_MEDIUM,
				   .filter = "event=connect,packet" },
	[FINDING_NAME_SCAN] = { "name_scan", "Tried many names that are denied", SEVERITY_MEDIUM,
				.filter = "verdict=deny" },
	[FINDING_LARGE_UPLOAD] = { "large_upload", "Large upload", SEVERITY_MEDIUM, true },
	[FINDING_BEACON] = { "beacon", "Called at regular intervals", SEVERITY_MEDIUM, true },
	[FINDING_SPREADING_DESTINATION] = { "spreading_destination",
					    "A new destination in many tasks at once",
					    SEVERITY_MEDIUM, true },
	[FINDING_NEW_DESTINATION] = { "new_destination", "A rare destination", SEVERITY_LOW, true },
	[FINDING_NEW_PROGRAM] = { "new_program", "A program that is new here", SEVERITY_MEDIUM },
	[FINDING_NEW_SECRET_USE] = { "new_secret_use", "Sent a secret to a new place",
				     SEVERITY_MEDIUM, true, "event=http" },
	[FINDING_GAP] = { "gap", "Gap in the record", SEVERITY_LOW, .filter = "event=gap" },
	[FINDING_FAILURE] = { "failure", "Ended by a failure", SEVERITY_MEDIUM,
			      .filter = "event=end" },
};

const char *const severity_names[SEVERITY_COUNT] = { "high", "medium", "low" };

struct lead *leads_add(struct leads *leads, struct lead lead)
{
	leads->items = mem_grow(leads->items, leads->count, sizeof(lead));
	leads->items[leads->count] = lead;
	return &leads->items[leads->count++];
}

struct lead lead_copy(const struct lead *lead)
{
	struct lead copy = *lead;
	char **strings[] = { &copy.subject,   &copy.variant, &copy.evidence,
			     &copy.threshold, &copy.usual,   &copy.denied };

	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		*strings[i] = *strings[i] ? mem_strdup(*strings[i]) : NULL;
	return copy;
}

void lead_free(struct lead *lead)
{
	free(lead->subject);
	free(lead->variant);
	free(lead->evidence);
	free(lead->threshold);
	free(lead->usual);
	free(lead->denied);
}

void leads_cut(struct leads *leads, size_t count)
{
	while (leads->count > count)
		lead_free(&leads->items[--leads->count]);
}

void leads_free(struct leads *leads)
{
	leads_cut(leads, 0);
	free(leads->items);
	*leads = (struct leads){ 0 };
}
