#include "gateway/tools/watch/screen.h"

#define NCURSES_NOMACROS
#include <ncurses.h>
#include <term.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/library.h"

#define LIBRARY "libncursesw.so.6"

/* clang-format off */
#define FUNCTIONS(each) \
	each(newterm) each(endwin) each(cbreak) each(noecho) each(curs_set) each(set_escdelay) \
	each(keypad) each(nodelay) each(wgetch) each(werase) each(wattrset) each(mvwaddnstr) \
	each(wrefresh) each(getmaxy) each(getmaxx) each(setupterm) each(tigetstr) \
	each(set_curterm) each(del_curterm)
/* clang-format on */

static struct {
	FUNCTIONS(LIBRARY_MEMBER)
} curses;
static WINDOW *window;

static bool can_place_cursor(void)
{
	bool can;

	if (curses.setupterm(NULL, STDOUT_FILENO, &(int){ 0 }) != OK)
		return false;
	can = curses.tigetstr("cup");
	curses.del_curterm(curses.set_curterm(NULL));
	return can;
}

int screen_open(struct error *err)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	WINDOW **standard = library ? dlsym(library, "stdscr") : NULL;

	if (!standard || !LIBRARY_LOAD(library, curses, FUNCTIONS))
		return error_set(err, "cannot load " LIBRARY "; install ncurses");
	if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
		return error_set(err, "watch needs a terminal; in a script, use `outgate pending`");
	if (can_place_cursor() && curses.newterm(NULL, stdout, stdin))
		window = *standard;
	if (!window)
		return error_set(err, "TERM names no terminal that can show a full screen; set it, "
				      "for example to xterm");
	curses.cbreak();
	curses.noecho();
	curses.curs_set(0);
	curses.set_escdelay(50);
	curses.keypad(window, true);
	curses.nodelay(window, true);
	return 0;
}

void screen_close(void)
{
	curses.endwin();
}

int screen_begin(void)
{
	curses.werase(window);
	return curses.getmaxy(window);
}

void screen_put(int row, enum screen_style style, struct cursor text)
{
	static const int attributes[] = { A_NORMAL, A_BOLD, A_REVERSE };
	auto_buffer struct buffer line = { 0 };
	size_t width = (size_t)curses.getmaxx(window);

	while (line.size < width) {
		uint8_t byte;

		if (!cursor_u8(&text, &byte))
			byte = ' ';
		else if (line.size == width - 1 && text.size)
			byte = '>';
		buffer_add(&line, byte >= ' ' && byte <= '~' ? &byte : (const uint8_t *)"?", 1);
	}
	curses.wattrset(window, attributes[style]);
	curses.mvwaddnstr(window, row, 0, buffer_text(&line), (int)width);
}

void screen_show(void)
{
	curses.wrefresh(window);
}

int screen_key(void)
{
	int key = curses.wgetch(window);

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
