#include <sys/param.h>

#include "base/file.h"
#include "base/units.h"
#include "gateway/cli/commands.h"
#include "gateway/tools/watch/screen.h"
#include "gateway/tools/watch/view.h"
#include "gateway/tools/watch/wording.h"

#define TEN_MINUTES_MS 600000
#define PAGE 10
/* A key this soon after the choice moved by itself was meant for the question that has gone. */
#define REACTION_MS 700

struct watching {
	struct view view;
	json_t *answered; /* the question that this user last answered */
	uint64_t deaf_until_ms, refresh_ms;
};

static bool is_same(const json_t *a, const json_t *b)
{
	return json_equal(json_object_get(a, "task_id"), json_object_get(b, "task_id")) &&
	       json_equal(json_object_get(a, "target"), json_object_get(b, "target"));
}

static int clamp(int row, size_t count)
{
	return MAX(0, MIN(row, (int)count - 1));
}

static void choose_task(struct watching *self, int row)
{
	struct view *view = &self->view;
	const char *name;

	view->task_row = clamp(row, view->roster.count);
	name = view->roster.count ? view->roster.tasks[view->task_row].name : NULL;
	if (!name || (view->task && strcmp(view->task, name) == 0))
		return;
	free(view->task);
	view->task = mem_strdup(name);
	self->refresh_ms = MIN(self->refresh_ms, units_now_ms() + ROSTER_INTERVAL_MS / 5);
}

static void choose_question(struct view *view, int row)
{
	view->question_row = clamp(row, json_array_size(view->questions));
	json_decref(view->question);
	view->question = json_incref(json_array_get(view->questions, (size_t)view->question_row));
}

/* The choices stay with their question and their task, wherever those have moved to. */
static void follow(struct watching *self)
{
	struct view *view = &self->view;
	const struct roster_task *task;
	size_t row = 0;

	json_array_clear(view->questions);
	for (size_t i = 0; i < view->roster.count; i++)
		json_array_extend(view->questions,
				  json_object_get(view->roster.tasks[i].state, "questions"));
	while (row < json_array_size(view->questions) &&
	       !is_same(view->question, json_array_get(view->questions, row)))
		row++;
	if (row == json_array_size(view->questions)) {
		row = (size_t)view->question_row;
		if (view->question && !is_same(view->question, self->answered))
			self->deaf_until_ms = units_now_ms() + REACTION_MS;
		json_decref(take_pointer(&self->answered));
	}
	choose_question(view, (int)row);
	task = roster_find(&view->roster, view->question && !view->in_tasks
						  ? json_get_text(view->question, "task")
						  : view->task);
	choose_task(self, task ? (int)(task - view->roster.tasks) : view->task_row);
}

static void move(struct watching *self, int rows)
{
	struct view *view = &self->view;

	view->in_tasks |= !view->question;
	if (view->in_tasks)
		choose_task(self, view->task_row + rows);
	else
		choose_question(view, view->question_row + rows);
}

static void answer(struct watching *self, const char *command, uint64_t for_ms, bool once)
{
	struct view *view = &self->view;
	auto_json json_t *request = wording_answer(command, for_ms, once);

	if (!view->question || units_now_ms() < self->deaf_until_ms) {
		buffer_free(&view->roster.notice);
		buffer_add_text(&view->roster.notice, "not sent: that question is no longer open");
		return;
	}
	json_decref(self->answered);
	self->answered = json_incref(view->question);
	roster_answer(&view->roster, view->question, request);
}

/* False for the key that quits. */
static bool take_key(struct watching *self, int key)
{
	if (key == 'a' || key == 't' || key == 'o')
		answer(self, "approve", key == 't' ? TEN_MINUTES_MS : 0, key == 'o');
	else if (key == 'r')
		answer(self, "refuse", 0, false);
	else if (key == SCREEN_UP || key == 'k' || key == SCREEN_PAGE_UP)
		move(self, key == SCREEN_PAGE_UP ? -PAGE : -1);
	else if (key == SCREEN_DOWN || key == 'j' || key == SCREEN_PAGE_DOWN)
		move(self, key == SCREEN_PAGE_DOWN ? PAGE : 1);
	else if (key == '\t')
		self->view.in_tasks = !self->view.in_tasks;
	return key != 'q';
}

/* Keys are taken before the news that came with them, so they act on what was on the screen. */
static bool take_turn(struct watching *self)
{
	struct view *view = &self->view;

	if (units_now_ms() >= self->refresh_ms) {
		roster_refresh(&view->roster, view->task);
		self->refresh_ms = units_now_ms() + ROSTER_INTERVAL_MS;
	}
	follow(self);
	view_draw(view);
	if (!roster_wait(&view->roster, self->refresh_ms))
		return false;
	for (int key; (key = screen_key()) != SCREEN_NO_KEY;)
		if (!take_key(self, key))
			return false;
	return true;
}

static int run_watch(const struct args *args)
{
	struct watching self = { 0 };
	struct error err;

	if (screen_open(&err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	file_raise_limit();
	self.view.questions = mem_check(json_array());
	while (take_turn(&self))
		continue;
	screen_close();
	roster_free(&self.view.roster);
	json_decref(self.view.questions);
	json_decref(self.view.question);
	json_decref(self.answered);
	free(self.view.task);
	return STATUS_OK;
}

const struct command command_watch = {
	.name = "watch",
	.summary = "Show all your tasks on a full screen, and answer their questions",
	.details =
		"For the chosen question, a approves, t approves for 10 minutes, o approves once "
		"and r refuses. The arrows, or j and k, choose; Tab switches between the "
		"questions and the tasks; q quits.",
	.run = run_watch,
};
