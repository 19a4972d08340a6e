#include "gateway/tools/watch/screen.h"

#define NCURSES_NOMACROS
#include <ncurses.h>
#include <term.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/delayed.h"

static WINDOW *window;

static bool can_place_cursor(void)
{
	bool can;

	if (setupterm(NULL, STDOUT_FILENO, &(int){ 0 }) != OK)
		return false;
	can = tigetstr("cup");
	del_curterm(set_curterm(NULL));
	return can;
}

int screen_open(struct error *err)
{
	if (delayed_load((const char *[]){ "libncursesw.", "libtinfo", NULL }, err) < 0)
		return error_prefix(err, "watch needs ncurses installed");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(err, "watch needs a terminal; in a script, use `outgate pending`");
	if (can_place_cursor())
		window = initscr();
	if (!window)
		return error_set(err, "TERM names no terminal that can show a full screen; set it, "
				      "for example to xterm");
	cbreak();
	noecho();
	curs_set(0);
	set_escdelay(50);
	keypad(window, true);
	nodelay(window, true);
	return 0;
}

void screen_close(void)
{
	endwin();
}

int screen_begin(void)
{
	werase(window);
	return getmaxy(window);
}

void screen_put(int row, enum screen_style style, struct cursor text)
{
	static const int attributes[] = { A_NORMAL, A_BOLD, A_REVERSE };
	auto_buffer struct buffer line = { 0 };
	size_t width = (size_t)getmaxx(window);

	while (line.size < width) {
		uint8_t byte;

		if (!cursor_u8(&text, &byte))
			byte = ' ';
		else if (line.size == width - 1 && text.size)
			byte = '>';
		buffer_add(&line, byte >= ' ' && byte <= '~' ? &byte : (const uint8_t *)"?", 1);
	}
	wattrset(window, attributes[style]);
	mvwaddnstr(window, row, 0, buffer_text(&line), (int)width);
}

void screen_show(void)
{
	wrefresh(window);
}

int screen_key(void)
{
	int key = wgetch(window);

	switch (key) {
	case ERR:
		return SCREEN_NO_KEY;
	case KEY_UP:
		return SCREEN_UP;
	case KEY_DOWN:
		return SCREEN_DOWN;
	case KEY_PPAGE:
		return SCREEN_PAGE_UP;
	case KEY_NPAGE:
		return SCREEN_PAGE_DOWN;
	default:
		return key;
	}
}
