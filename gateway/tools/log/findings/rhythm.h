/* Whether calls to one host come at regular intervals, in spite of jitter and of other calls. */
#pragma once

#include <stdint.h>

/* Zeroed has had no call. */
struct rhythm {
	int64_t last, latest; /* the start of the last call, and its last attempt */
	uint32_t *pauses; /* the latest, in milliseconds */
	uint64_t count;
};

/* Attempts that follow at once, as a connection follows its lookup, are one call. */
void rhythm_add(struct rhythm *rhythm, int64_t time);

/* How many calls kept the beat, or 0 if there is none. Sets *period_ms. */
uint64_t rhythm_beats(const struct rhythm *rhythm, uint64_t *period_ms);

void rhythm_free(struct rhythm *rhythm);
