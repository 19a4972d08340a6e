#include "gateway/tools/log/findings/rhythm.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/memory.h"

#define SAME_CALL_MS 900
#define PAUSES_MIN 5
#define PAUSES_KEPT 128

void rhythm_add(struct rhythm *rhythm, int64_t time)
{
	int64_t pause = (time - rhythm->last) / 1000, silence = (time - rhythm->latest) / 1000;

	rhythm->latest = MAX(rhythm->latest, time);
	if (rhythm->last && silence < SAME_CALL_MS)
		return;
	if (rhythm->last) {
		if (rhythm->count < PAUSES_KEPT)
			rhythm->pauses = mem_grow(rhythm->pauses, rhythm->count, sizeof(uint32_t));
		rhythm->pauses[rhythm->count++ % PAUSES_KEPT] = (uint32_t)MIN(pause, UINT32_MAX);
	}
	rhythm->last = time;
}

static int compare_pauses(const void *left, const void *right)
{
	const uint32_t *a = left, *b = right;

	return (*a > *b) - (*a < *b);
}

/* Three pauses in four must lie within half of the median. By chance, one in three does. */
uint64_t rhythm_beats(const struct rhythm *rhythm, uint64_t *period_ms)
{
	uint64_t kept = MIN(rhythm->count, PAUSES_KEPT), steady = 0, median;
	uint32_t sorted[PAUSES_KEPT];

	if (kept < PAUSES_MIN)
		return 0;
	qsort(memcpy(sorted, rhythm->pauses, kept * sizeof(*sorted)), kept, sizeof(*sorted),
	      compare_pauses);
	*period_ms = median = sorted[kept / 2];
	for (size_t i = 0; i < kept; i++)
		steady += sorted[i] >= median / 2 && sorted[i] <= median + median / 2;
	return 4 * steady >= 3 * kept ? 1 + rhythm->count * steady / kept : 0;
}

void rhythm_free(struct rhythm *rhythm)
{
	free(rhythm->pauses);
}
