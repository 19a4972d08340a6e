#include "gateway/tools/watch/view.h"

#include <sys/param.h>

#include "base/units.h"
#include "gateway/tools/watch/screen.h"
#include "gateway/tools/watch/wording.h"

#define KEYS "a approve  t for 10m  o once  r refuse  arrows choose  tab switch  q quit"
#define TASK_ROW "%-22s %4s %5s %7s %7s %9s %9s "
#define DETAIL_ROWS 2

/* Rows that are filled from the top. What does not fit is dropped. */
struct pane {
	int row, end;
	struct buffer line;
};

static void end_line(struct pane *pane, enum screen_style style)
{
	if (pane->row < pane->end)
		screen_put(pane->row++, style, buffer_view(&pane->line));
	buffer_free(&pane->line);
}

static struct units_text bytes_of(const json_t *object, const char *key)
{
	return units_format_size((uint64_t)json_get_integer(object, key));
}

static struct units_text text_of(json_int_t number)
{
	struct units_text text;

	snprintf(text.text, sizeof(text.text), "%lld", number);
	return text;
}

/* The first row to show of a list, by pages, so that the rows stand still while one moves. */
static int page_of(int chosen, int rows)
{
	return rows > 0 ? chosen - chosen % rows : 0;
}

/* A name may be wider than the screen, and it is its end that tells whose it is. */
static void draw_chosen_question(struct pane *pane, const json_t *question)
{
	const json_t *warning = json_array_get(json_object_get(question, "warnings"), 0);
	const char *target = json_get_text(question, "target");

	buffer_printf(&pane->line, "Answer for %s%s", strlen(target) > 60 ? "..." : "",
		      target + strlen(target) - MIN(strlen(target), 60));
	end_line(pane, SCREEN_TITLE);
	wording_add_warning(&pane->line, warning);
	end_line(pane, SCREEN_PLAIN);
}

static void draw_questions(struct pane *pane, const struct view *view, int rows)
{
	int first = page_of(view->question_row, rows);

	buffer_printf(&pane->line, "QUESTIONS (%zu)", json_array_size(view->questions));
	end_line(pane, SCREEN_TITLE);
	for (int i = first; i < first + rows; i++) {
		const json_t *question = json_array_get(view->questions, (size_t)i);

		if (question) {
			buffer_add_text(&pane->line, i == view->question_row ? ">" : " ");
			buffer_add_text(&pane->line,
					json_array_size(json_object_get(question, "warnings"))
						? "! "
						: "  ");
			wording_add_question(&pane->line, question);
		}
		end_line(pane, question && i == view->question_row && !view->in_tasks
				       ? SCREEN_CHOSEN
				       : SCREEN_PLAIN);
	}
	if (view->question)
		draw_chosen_question(pane, view->question);
}

static void add_task(struct buffer *out, const struct roster_task *task)
{
	const json_t *totals = json_object_get(task->state, "totals");
	size_t asks = json_array_size(json_object_get(task->state, "questions"));

	buffer_printf(out, TASK_ROW, task->name, text_of((json_int_t)asks).text,
		      text_of(json_get_integer(task->state, "open_count")).text,
		      text_of(json_get_integer(totals, "flows")).text,
		      text_of(json_get_integer(totals, "denied")).text,
		      bytes_of(totals, "sent").text, bytes_of(totals, "received").text);
	if (roster_is_silent(task))
		buffer_add_text(out, "no answer");
}

static void draw_tasks(struct pane *pane, const struct view *view, int rows)
{
	auto_free char *title = mem_printf("TASKS (%zu)", view->roster.count);
	int first = page_of(view->task_row, rows);

	buffer_printf(&pane->line, " " TASK_ROW, title, "ASKS", "OPEN", "FLOWS", "DENIED", "SENT",
		      "RECEIVED");
	end_line(pane, SCREEN_TITLE);
	for (int i = first; i < first + rows; i++) {
		if ((size_t)i < view->roster.count) {
			buffer_add_text(&pane->line, i == view->task_row ? ">" : " ");
			add_task(&pane->line, &view->roster.tasks[i]);
		}
		end_line(pane,
			 i == view->task_row && view->in_tasks ? SCREEN_CHOSEN : SCREEN_PLAIN);
	}
}

static void add_flow(struct buffer *out, const json_t *flow)
{
	if (json_object_get(flow, "target"))
		wording_add_text(out, flow, "target");
	else
		wording_add_destination(out, flow);
	buffer_add_text(out, "  ");
	wording_add_bytes(out, flow);
}

static void add_denial(struct buffer *out, const json_t *denial)
{
	wording_add_text(out, denial, "target");
	buffer_add_text(out, "  ");
	wording_add_text(out, denial, "reason");
	buffer_printf(out, " (%lld)", json_get_integer(denial, "count"));
}

/* The lists share the rows, so that a flood in one does not push the others out. */
static void draw_detail(struct pane *pane, const struct roster_task *task)
{
	static const struct {
		const char *key, *title;
		void (*add)(struct buffer *out, const json_t *item);
	} lists[] = { { "denied", "denied", add_denial },
		      { "open", "open", add_flow },
		      { "reached", "closed", add_flow } };

	buffer_printf(&pane->line, " FLOWS AND DENIALS OF %s", task->name);
	end_line(pane, SCREEN_TITLE);
	for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
		const json_t *list = json_object_get(task->state, lists[i].key);
		size_t sharing = 1, rows;

		for (size_t later = i + 1; later < ARRAY_SIZE(lists); later++)
			sharing +=
				json_array_size(json_object_get(task->state, lists[later].key)) > 0;
		rows = MIN(json_array_size(list), (size_t)(pane->end - pane->row) / sharing);
		for (size_t row = 0; row < rows; row++) {
			buffer_printf(&pane->line, " %-7s", lists[i].title);
			lists[i].add(&pane->line, json_array_get(list, row));
			if (row + 1 == rows && rows < json_array_size(list))
				buffer_add_text(&pane->line, "  and more");
			end_line(pane, SCREEN_PLAIN);
		}
	}
}

void view_draw(const struct view *view)
{
	int height = screen_begin(), third = MAX(1, (height - 5 - DETAIL_ROWS) / 3);
	int questions = MIN((int)json_array_size(view->questions), third);
	int tasks = MIN((int)view->roster.count, 2 * third - questions);
	struct pane pane = { 0, height - 2 };

	draw_questions(&pane, view, questions);
	draw_tasks(&pane, view, tasks);
	if (view->roster.count)
		draw_detail(&pane, &view->roster.tasks[view->task_row]);
	screen_put(height - 2, SCREEN_TITLE, buffer_view(&view->roster.notice));
	screen_put(height - 1, SCREEN_CHOSEN, cursor_of_text(KEYS));
	screen_show();
}
