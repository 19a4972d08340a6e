#include "netns/counter_names.h"

static const char *const names[COUNTER_COUNT] = {
	[FENCE_BAD_FRAME] = "bad_frame",
	[FENCE_BAD_PACKET] = "bad_packet",
	[FENCE_METADATA_INSTANCE] = "metadata_instance",
	[FENCE_METADATA_CONTAINER] = "metadata_container",
	[FENCE_METADATA_OTHER] = "metadata_other",
	[FENCE_OTHER_TCP] = "other_tcp",
	[FENCE_OTHER_PROTOCOL] = "other_protocol",
	[COUNTER_ADMITTED] = "admitted",
	[COUNTER_ARRIVED] = "arrived",
};

const char *counters_name(int counter)
{
	return names[counter];
}

bool counters_find_refusal(struct cursor name, enum fence_refusal *refusal)
{
	for (int i = 0; i < COUNTER_REFUSALS; i++) {
		if (cursor_is(name, names[i])) {
			*refusal = i;
			return true;
		}
	}
	return false;
}
