/* The terminal, through ncurses. Only screen.c knows that library. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum screen_style {
	SCREEN_PLAIN,
	SCREEN_TITLE,
	SCREEN_CHOSEN,
};

/* Besides these, a key is its character. */
enum {
	SCREEN_NO_KEY = -1,
	SCREEN_UP = -2,
	SCREEN_DOWN = -3,
	SCREEN_PAGE_UP = -4,
	SCREEN_PAGE_DOWN = -5,
};

must_check int screen_open(struct error *err);
void screen_close(void);

/* Begins a new picture, and returns its number of rows. */
int screen_begin(void);
/* What is not printable ASCII shows as "?". A line that is too long is cut, and ends with ">". */
void screen_put(int row, enum screen_style style, struct cursor text);
void screen_show(void);

/* Never waits. */
int screen_key(void);
