/*
 * Aligned columns for a terminal. Rows are held back in batches, so a table may be endless; a
 * column widens as need be and never narrows. Whatever a cell holds stays text.
 */
#pragma once

#include "base/buffer.h"

#define TABLE_COLUMNS_MAX 10
/* A longer cell is never cut, but pushes aside only its own row. */
#define TABLE_WIDTH_MAX 48

/* Select Graphic Rendition parameters (ECMA-48 section 8.3.117). */
#define STYLE_PLAIN ""
#define STYLE_BOLD "1"
#define STYLE_DIM "2"
#define STYLE_RED "31"
#define STYLE_GREEN "32"
#define STYLE_YELLOW "33"

struct table {
	FILE *out;
	bool colour;
	/* Ends with NULL. A title that starts with > is of a column that is aligned right. */
	const char *titles[TABLE_COLUMNS_MAX + 1];

	size_t widths[TABLE_COLUMNS_MAX], column, rows;
	bool titled;
	struct buffer cells;
};

/* Whether standard output is a terminal that wants colour (https://no-color.org). */
bool table_wants_colour(void);

/* Adds the next cell; a row ends with its last column. */
void table_add(struct table *table, const char *style, const char *text);
void table_add_number(struct table *table, const char *style, uint64_t number);

/* Prints the rows held back, and frees them. */
void table_flush(struct table *table);

/* Prints text outside a table, in the same way. */
printf_like(4, 5) void table_print(FILE *out, bool colour, const char *style, const char *format,
				   ...);
