/*
 * Flows that wait for an approval. Those to one destination share a question, which goes
 *
 *	opened --> shown --> answered, timed out, or made needless by a reload or the task's end
 *
 * It is shown, in the log and to the monitor, once its first client has said what it wants or has
 * had the time to. It outlasts its clients, so that one that gives up and tries again is not asked
 * about twice. A held flow has caused no look-up and has no `connect` record; whichever way it
 * leaves its question, it then gets exactly one.
 */
#pragma once

#include "gateway/worker/upstream/flow.h"

struct questions_plan {
	uint64_t timeout_ms;
	void (*judge_again)(struct proxy *proxy); /* an approval may have ceased to hold */
	void (*changed)(void *context); /* at most once before each questions_describe() */
	void *context;
};

void questions_init(struct proxy *proxy, const struct questions_plan *plan);

/* For a verdict that `asks`. Denies the flow, or lets it pass, or sets flow->question. */
must_check struct denial question_admit(struct flow *flow, const struct verdict *verdict);

/* Whether a flow that question_admit() let pass may still go on. */
bool question_is_approved(const struct flow *flow);

/* With what the client of a held flow has sent, which may be anything. */
void question_show(struct flow *flow, struct cursor sent);

/* For a held flow that is being closed. Returns why it is denied. */
must_check struct denial question_leave(struct flow *flow);

/* Ends each question that the policy now decides, or all of them if the network is cut. */
void questions_review(struct proxy *proxy);

/* Logs the answer, acts on it, and adds its facts to `outcome`. False if it could not be logged. */
must_check bool questions_answer(struct proxy *proxy, const struct approval_order *order,
				 struct record *outcome);

/* Adds `questions`. */
void questions_describe(struct proxy *proxy, struct record *record);
