#include "gateway/tools/log/report/portion.h"

#include <sys/param.h>

struct bytes {
	uint64_t sent, received;
};

struct portion {
	uint64_t number;
	bool has_event; /* one of its records is of a chosen event */
	bool touched; /* the period and the labels held for some of its life */
	int64_t time; /* of the last reading */
	uint64_t seq;
	struct bytes read, chosen;
	uint64_t doubtful;
};

static struct portion *get_portion(struct portions *portions, uint64_t number, int64_t began,
				   uint64_t seq)
{
	struct portion *portion = flows_get(&portions->flows, number, sizeof(*portion));

	if (!portion->seq) {
		portion->time = began;
		portion->seq = seq;
	}
	return portion;
}

static void take_reading(const struct portions *portions, const struct filter *filter,
			 struct portion *portion, const struct parsed_record *record,
			 struct bytes now)
{
	struct bytes more = { now.sent - MIN(now.sent, portion->read.sent),
			      now.received - MIN(now.received, portion->read.received) };
	bool wholly = filter_in_period(filter, portion->time, portion->time) &&
		      filter_in_period(filter, record->time, record->time) &&
		      portions->unlabelled <= portion->seq;

	if (filter_in_period(filter, portion->time, record->time) &&
	    portions->labelled > portion->seq) {
		portion->touched = true;
		portion->chosen.sent += more.sent;
		portion->chosen.received += more.received;
		portion->doubtful += wholly ? 0 : more.sent + more.received;
	}
	portion->read.sent += more.sent;
	portion->read.received += more.received;
	portion->time = record->time;
	portion->seq = record->number[FIELD_SEQ];
}

static void read_open_flows(struct portions *portions, const struct filter *filter,
			    const struct parsed_record *record)
{
	auto_json json_t *flows = parsed_record_json(record, FIELD_OPEN);
	json_t *flow;
	size_t i;

	json_array_foreach(flows, i, flow)
		take_reading(portions, filter,
			     get_portion(portions, (uint64_t)json_get_integer(flow, "flow"),
					 record->time, record->number[FIELD_SEQ]),
			     record,
			     (struct bytes){ (uint64_t)json_get_integer(flow, "sent"),
					     (uint64_t)json_get_integer(flow, "received") });
}

void portions_follow(struct portions *portions, const struct filter *filter,
		     const struct parsed_record *record)
{
	uint64_t seq = record->number[FIELD_SEQ];

	*(filter->task->chosen ? &portions->labelled : &portions->unlabelled) = seq + 1;
	if (record->event == RECORD_CHECKPOINT)
		read_open_flows(portions, filter, record);
	else if (record->allowed && record->text[FIELD_FLOW])
		get_portion(portions, record->number[FIELD_FLOW], record->time, seq)->has_event |=
			filter_has_event(filter, record);
}

bool portions_cut(struct portions *portions, const struct filter *filter,
		  struct parsed_record *close, uint64_t *doubtful)
{
	uint64_t *number = close->number;
	int64_t lasted = (int64_t)MIN(number[FIELD_DURATION_MS], (uint64_t)INT32_MAX) * 1000;
	struct portion *portion =
		get_portion(portions, number[FIELD_FLOW], close->time - lasted, number[FIELD_SEQ]);
	bool chosen;

	take_reading(portions, filter, portion, close,
		     (struct bytes){ number[FIELD_SENT], number[FIELD_RECEIVED] });
	chosen = portion->touched && (portion->has_event || filter_has_event(filter, close)) &&
		 filter_has_facts(filter, close);
	*doubtful += chosen ? portion->doubtful : 0;
	number[FIELD_SENT] = MIN(number[FIELD_SENT], portion->chosen.sent);
	number[FIELD_RECEIVED] = MIN(number[FIELD_RECEIVED], portion->chosen.received);
	if (filter->has_until && close->time > filter->until)
		close->time = close->last_time = filter->until;
	flows_remove(&portions->flows, number[FIELD_FLOW]);
	return chosen;
}

void portions_free(struct portions *portions)
{
	flows_free(&portions->flows);
}
