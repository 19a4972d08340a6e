/*
 * A three-way merge whose unit is a key with all its values, in their order. The host's values are
 * compared as the sandbox would see them, so a credential is no difference.
 *
 * No byte of the workload's file is copied: what is taken from it is written anew, in the one form
 * that every reader of this syntax agrees on.
 */
#include "gateway/runtime/bwrap/git/config/merge.h"

#include "base/memory.h"
#include "gateway/runtime/bwrap/git/config/credentials.h"

/* Settings in the order of their keys, and for one key in the order of the file. */
struct run {
	const struct git_setting **items;
	size_t count;
};

struct change {
	struct run base, copy, host; /* of one key */
	const struct git_setting *sample;
	bool left_out;
};

/* What becomes of one of the host's settings. */
struct edit {
	bool removed;
	struct buffer after;
};

struct plan {
	const struct git_merge *merge;
	struct run base, copy, host;
	struct run secret_urls; /* the host's with a credential in them */
	struct change *changes;
	size_t count;
	struct edit *edits;
};

static int compare_places(const void *first, const void *second)
{
	const struct git_setting *const *a = first, *const *b = second;

	return (*a > *b) - (*a < *b);
}

static int compare_sections(const struct git_setting *a, const struct git_setting *b)
{
	int order = strcmp(a->section, b->section);

	if (order || !a->subsection || !b->subsection)
		return order ? order : !!a->subsection - !!b->subsection;
	return strcmp(a->subsection, b->subsection);
}

/* The keys of one section stay together. */
static int compare_keys(const struct git_setting *a, const struct git_setting *b)
{
	int order = compare_sections(a, b);

	return order ? order : strcmp(a->name, b->name);
}

static int compare_settings(const void *first, const void *second)
{
	const struct git_setting *const *a = first, *const *b = second;
	int order = compare_keys(*a, *b);

	return order ? order : compare_places(first, second);
}

static void run_add(struct run *run, const struct git_setting *setting)
{
	run->items = mem_grow(run->items, run->count, sizeof(const struct git_setting *));
	run->items[run->count++] = setting;
}

static void run_sort(struct run *run, int (*compare)(const void *, const void *))
{
	if (run->count)
		qsort(run->items, run->count, sizeof(const struct git_setting *), compare);
}

static struct run sorted(const struct git_config *config, bool shown_only)
{
	struct run run = { 0 };

	git_config_each(setting, config)
		if (!shown_only || !git_is_withheld(setting))
			run_add(&run, setting);
	run_sort(&run, compare_settings);
	return run;
}

/* The part of a sorted run that `compare` finds equal to the sample. */
static struct run part_of(struct run run, const struct git_setting *sample,
			  int (*compare)(const struct git_setting *, const struct git_setting *))
{
	size_t bounds[2];

	for (int upper = 0; upper < 2; upper++) {
		size_t low = 0, high = run.count;

		while (low < high) {
			size_t middle = low + (high - low) / 2;

			if (compare(run.items[middle], sample) < upper)
				low = middle + 1;
			else
				high = middle;
		}
		bounds[upper] = low;
	}
	return (struct run){ run.count ? run.items + bounds[0] : NULL, bounds[1] - bounds[0] };
}

static bool shows_as(const struct git_setting *hosts, const char *value)
{
	auto_free char *shown = git_without_credentials(hosts->value);

	return git_same_value(shown, value) || git_same_value(hosts->value, value);
}

static bool has_credential(const struct git_setting *hosts)
{
	auto_free char *shown = git_without_credentials(hosts->value);

	return !git_same_value(shown, hosts->value);
}

static bool is_value(const struct git_setting *setting, const char *value)
{
	return git_same_value(setting->value, value);
}

/* How many values the two begin with alike. */
static size_t agreeing(struct run a, struct run b,
		       bool (*same)(const struct git_setting *, const char *))
{
	size_t count = 0;

	while (count < a.count && count < b.count && same(a.items[count], b.items[count]->value))
		count++;
	return count;
}

static bool agree(struct run a, struct run b,
		  bool (*same)(const struct git_setting *, const char *))
{
	return a.count == b.count && agreeing(a, b, same) == a.count;
}

static void note_change(struct plan *plan, const struct git_setting *sample)
{
	struct change change = {
		.base = part_of(plan->base, sample, compare_keys),
		.copy = part_of(plan->copy, sample, compare_keys),
		.host = part_of(plan->host, sample, compare_keys),
		.sample = sample,
	};

	if (agree(change.base, change.copy, is_value) || agree(change.host, change.copy, shows_as))
		return;
	plan->changes = mem_grow(plan->changes, plan->count, sizeof(*plan->changes));
	plan->changes[plan->count++] = change;
}

/* In the order of the keys. */
static void find_changes(struct plan *plan)
{
	size_t in_base = 0, in_copy = 0;

	while (in_base < plan->base.count || in_copy < plan->copy.count) {
		bool from_base =
			in_copy == plan->copy.count ||
			(in_base < plan->base.count &&
			 compare_keys(plan->base.items[in_base], plan->copy.items[in_copy]) < 0);
		const struct git_setting *sample =
			from_base ? plan->base.items[in_base] : plan->copy.items[in_copy];

		note_change(plan, sample);
		in_base += part_of(plan->base, sample, compare_keys).count;
		in_copy += part_of(plan->copy, sample, compare_keys).count;
	}
}

/* Whether the URL lives on in the copy under an inert key, as after `git remote rename`. */
static bool has_moved(const struct plan *plan, const struct git_setting *hosts)
{
	for (const struct change *change = plan->changes; change < plan->changes + plan->count;
	     change++)
		for (size_t i = 0; !change->host.count && i < change->copy.count; i++)
			if (strcmp(change->sample->name, hosts->name) == 0 &&
			    shows_as(hosts, change->copy.items[i]->value) &&
			    git_is_inert(change->copy.items[i], plan->merge->around))
				return true;
	return false;
}

static bool is_acceptable(const struct plan *plan, const struct change *change)
{
	size_t kept = agreeing(change->host, change->copy, shows_as);

	if (!git_key_is_listed(change->sample) || !agree(change->host, change->base, shows_as))
		return false;
	for (size_t i = kept; i < change->copy.count; i++)
		if (!git_is_inert(change->copy.items[i], plan->merge->around))
			return false;
	for (size_t i = kept; i < change->host.count; i++)
		if (has_credential(change->host.items[i]) &&
		    !has_moved(plan, change->host.items[i]))
			return false;
	return true;
}

/* Half a remote is of no use, so the rest of its section goes the way of its URL. */
static size_t leave_out(struct plan *plan)
{
	size_t count = 0;

	for (size_t first = 0, end = 0; first < plan->count; first = end) {
		bool lacks_url = false;

		for (; end < plan->count && compare_sections(plan->changes[first].sample,
							     plan->changes[end].sample) == 0;
		     end++) {
			struct change *change = &plan->changes[end];

			change->left_out = !is_acceptable(plan, change);
			lacks_url |= change->left_out && strcmp(change->sample->name, "url") == 0;
		}
		for (size_t i = first; i < end; i++) {
			plan->changes[i].left_out |= lacks_url;
			count += plan->changes[i].left_out;
		}
	}
	return count;
}

/* A credential returns only to the very URL that it was taken from. */
static void write_value(const struct plan *plan, struct buffer *out,
			const struct git_setting *setting)
{
	const char *value = setting->value;

	for (size_t i = 0; i < plan->secret_urls.count && git_key_takes_url(setting); i++)
		if (shows_as(plan->secret_urls.items[i], setting->value))
			value = plan->secret_urls.items[i]->value;
	git_config_write_value(out, setting->name, value);
}

static struct edit *edit_of(const struct plan *plan, const struct git_setting *hosts)
{
	return &plan->edits[hosts - plan->merge->host->settings];
}

/* The last of the host's settings in the section, or NULL. */
static const struct git_setting *last_in_section(const struct plan *plan,
						 const struct git_setting *sample)
{
	struct run section = part_of(plan->host, sample, compare_sections);
	const struct git_setting *last = NULL;

	for (size_t i = 0; i < section.count; i++)
		if (!last || section.items[i] > last)
			last = section.items[i];
	return last;
}

static void make_change(struct plan *plan, const struct change *change, struct run *additions)
{
	size_t kept = agreeing(change->host, change->copy, shows_as);
	const struct git_setting *above = change->host.count
						  ? change->host.items[change->host.count - 1]
						  : last_in_section(plan, change->sample);

	for (size_t i = kept; i < change->host.count; i++)
		edit_of(plan, change->host.items[i])->removed = true;
	for (size_t i = kept; i < change->copy.count; i++)
		if (above)
			write_value(plan, &edit_of(plan, above)->after, change->copy.items[i]);
		else
			run_add(additions, change->copy.items[i]);
}

/* A last line may lack its end, or have a backslash there, which would join the next to it. */
static void start_line(struct buffer *out)
{
	if (out->size && !cursor_ends_with(buffer_view(out), "\n"))
		buffer_add_text(out, "\n");
	if (cursor_ends_with(buffer_view(out), "\\\n") ||
	    cursor_ends_with(buffer_view(out), "\\\r\n"))
		buffer_add_text(out, "\n");
}

static void drop_indent(struct buffer *out)
{
	while (cursor_ends_with(buffer_view(out), " ") || cursor_ends_with(buffer_view(out), "\t"))
		out->size--;
}

static void copy_text(const struct git_config *host, size_t *done, size_t end, struct buffer *out)
{
	buffer_add(out, buffer_view(&host->text).data + *done, end - *done);
	*done = end;
}

/* Whether `first` opens a section that loses all its settings, and gains none. */
static bool empties_section(const struct plan *plan, const struct git_setting *first)
{
	const struct git_config *host = plan->merge->host;

	if (first > host->settings && first[-1].header == first->header)
		return false;
	for (const struct git_setting *setting = first;
	     setting < host->settings + host->count && setting->header == first->header; setting++)
		if (!edit_of(plan, setting)->removed || edit_of(plan, setting)->after.size)
			return false;
	return true;
}

static void write_edited(const struct plan *plan, struct buffer *out)
{
	const struct git_config *host = plan->merge->host;
	size_t done = 0;

	git_config_each(setting, host) {
		const struct edit *edit = edit_of(plan, setting);

		if (empties_section(plan, setting)) {
			copy_text(host, &done, host->headers[setting->header].start, out);
			done = host->headers[setting->header].end;
			done += buffer_view(&host->text).data[done] == '\n';
		}
		copy_text(host, &done, edit->removed ? setting->start : setting->end, out);
		done = setting->end;
		if (edit->removed)
			drop_indent(out);
		if (edit->removed || edit->after.size)
			start_line(out);
		buffer_add_cursor(out, buffer_view(&edit->after));
	}
	copy_text(host, &done, host->text.size, out);
}

static void write_merged(struct plan *plan, struct buffer *out)
{
	struct run additions = { 0 };

	for (size_t i = 0; i < plan->count; i++)
		if (!plan->changes[i].left_out)
			make_change(plan, &plan->changes[i], &additions);
	write_edited(plan, out);
	run_sort(&additions, compare_places);
	for (size_t i = 0; i < additions.count; i++) {
		if (!i || compare_sections(additions.items[i - 1], additions.items[i])) {
			start_line(out);
			git_config_write_header(out, additions.items[i]);
		}
		write_value(plan, out, additions.items[i]);
	}
	free(additions.items);
}

static void plan_init(struct plan *plan, const struct git_merge *merge)
{
	*plan = (struct plan){
		.merge = merge,
		.base = sorted(merge->base, false),
		.copy = sorted(merge->copy, false),
		.host = sorted(merge->host, true),
		.edits = mem_alloc((merge->host->count + 1) * sizeof(*plan->edits)),
	};
	git_config_each(setting, merge->host)
		if (git_key_takes_url(setting) && has_credential(setting))
			run_add(&plan->secret_urls, setting);
	find_changes(plan);
}

static void plan_free(struct plan *plan)
{
	for (size_t i = 0; i < plan->merge->host->count; i++)
		buffer_free(&plan->edits[i].after);
	free(plan->base.items);
	free(plan->copy.items);
	free(plan->host.items);
	free(plan->secret_urls.items);
	free(plan->changes);
	free(plan->edits);
}

size_t git_merge_inert(const struct git_merge *merge, struct buffer *out)
{
	auto_with(plan_free) struct plan plan;
	size_t left_out;

	plan_init(&plan, merge);
	left_out = leave_out(&plan);
	write_merged(&plan, out);
	return left_out;
}

void git_merge_all(const struct git_merge *merge, struct buffer *out)
{
	auto_with(plan_free) struct plan plan;

	plan_init(&plan, merge);
	write_merged(&plan, out);
}
