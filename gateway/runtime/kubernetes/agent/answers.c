#include "gateway/runtime/kubernetes/agent/answers.h"

#include <event2/listener.h>
#include <sys/un.h>

#include "base/units.h"
#include "gateway/options/command.h"
#include "gateway/runtime/kubernetes/agent/exchange.h"
#include "gateway/runtime/kubernetes/agent/terms.h"
#include "gateway/runtime/kubernetes/pod_terms.h"

struct question {
	const char *key;
	struct exchange *exchange;
	json_t *json;
	uint64_t deadline_ms;
};

static struct sockaddr_un address_of(const struct agent *agent)
{
	struct sockaddr_un address = { AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s/socket", agent->options->folder);
	return address;
}

/* kubelet may have heard of the pod before the agent has, so that is worth a wait. */
static json_t *find_terms(const struct agent *agent, const json_t *question, bool *may_wait,
			  struct error *err)
{
	auto_with(selection_free) struct selection selection = { 0 };
	struct pod_identity pod;

	if (json_get_integer(question, "version") != POD_TERMS_VERSION ||
	    json_unpack((json_t *)question, "{ss ss ss}", "namespace", &pod.namespace, "name",
			&pod.name, "uid", &pod.uid) < 0) {
		error_format(err, "the agent takes only questions of version %d that name a pod",
			     POD_TERMS_VERSION);
		return NULL;
	}
	if (!agent->gauges->current)
		error_format(err,
			     "outgate's agent cannot reach the API server, so the pod's policy "
			     "is unknown");
	else if (!terms_select(agent, pod.namespace, pod.name, pod.uid, &selection))
		error_format(err, "the API server has no such pod on %s with the label %s",
			     agent->options->node, AGENT_POD_LABEL);
	else
		return terms_for_start(agent, &selection, err);
	*may_wait = true;
	return NULL;
}

static bool answer(void *value, void *agent)
{
	struct question *question = value;
	bool may_wait = false;
	struct error err;
	auto_json json_t *reply = find_terms(agent, question->json, &may_wait, &err);

	if (may_wait && units_now_ms() < question->deadline_ms)
		return false;
	if (!reply) {
		cli_message("refused the pod %s/%s: %s",
			    json_get_text(question->json, "namespace") ?: "",
			    json_get_text(question->json, "name") ?: "", err.text);
		reply = mem_check(json_pack("{so}", "error", json_of_text(err.text)));
	}
	exchange_finish(question->exchange, reply);
	json_decref(question->json);
	return true;
}

void answers_give(struct agent *agent)
{
	map_sweep(&agent->questions, answer, agent);
}

static void on_question(void *context, struct exchange *exchange, const json_t *json)
{
	auto_free char *key = mem_printf("%p", (void *)exchange);
	struct agent *agent = context;
	struct question *question = map_get(&agent->questions, key, sizeof(*question));

	question->exchange = exchange;
	question->json = json_deep_copy(json);
	question->deadline_ms = units_now_ms() + POD_TERMS_WAIT_SECONDS * UINT64_C(1000);
	answers_give(agent);
}

static void on_accepted(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *from,
			int size, void *agent)
{
	exchange_start(evconnlistener_get_base(listener), fd, NULL, on_question, agent);
}

int answers_listen(struct agent *agent, struct error *err)
{
	struct sockaddr_un address = address_of(agent);

	agent->listener = evconnlistener_new_bind(
		agent->base, on_accepted, agent, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC,
		SOMAXCONN, (struct sockaddr *)&address, sizeof(address));
	if (!agent->listener)
		return error_errno(err, "cannot listen on %s", address.sun_path);
	cli_message("answering for the pods of %s", agent->options->node);
	return 0;
}

void answers_remove_socket(const struct agent *agent)
{
	struct sockaddr_un address = address_of(agent);

	unlink(address.sun_path);
}
