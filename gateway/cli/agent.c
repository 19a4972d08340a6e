#include "gateway/runtime/kubernetes/agent/agent.h"
#include "base/timestamp.h"
#include "gateway/cli/commands.h"
#include "policy/policy.h"

static const struct option_set options_agent = {
	"Options",
	(const struct option_spec[]){
		{ "node", "NAME", "the node whose pods to serve" },
		{ "write-status", NULL, "instead, write the status of the cluster's resources" },
		{ "inspectable", "PATTERN", "let an edit start inspecting this in a running pod",
		  true },
		{ "secrets", "NAME",
		  "the Secret that holds the values; by default outgate-secrets" },
		{ "listen", "ADDRESS", "serve /metrics there, such as :9464" },
		{ "log", "FOLDER", "for the pods' logs; by default /var/log/outgate" },
		{ "keep-logs", "AGE", "remove a pod's log so long after its end; by default 7d" },
		{ "kubelet", "FOLDER", "kubelet's root; by default /var/lib/kubelet" },
		{ "state", "FOLDER", "for the socket and secrets; by default /run/outgate-agent" },
		{ "account", "FOLDER", "holds token, ca.crt and namespace; by default the pod's" },
		{ 0 },
	},
};

static int read_options(const struct args *args, struct agent_options *options, struct error *err)
{
	struct pattern pattern;

	*options = (struct agent_options){
		.node = args_value(args, "node"),
		.account = args_value(args, "account")
				   ?: "/var/run/secrets/kubernetes.io/serviceaccount",
		.folder = args_value(args, "state") ?: "/run/outgate-agent",
		.log = args_value(args, "log") ?: "/var/log/outgate",
		.kubelet = args_value(args, "kubelet") ?: "/var/lib/kubelet",
		.listen = args_value(args, "listen"),
		.secret = args_value(args, "secrets") ?: "outgate-secrets",
		.inspectable = args_values(args, "inspectable"),
	};
	if (!options->node == !args_flag(args, "write-status"))
		return error_set(err, "give either --node NAME or --write-status");
	for (size_t i = 0; i < options->inspectable->count; i++)
		if (pattern_parse(cursor_of_text(options->inspectable->items[i]), &pattern, err) <
		    0)
			return error_prefix(err, "--inspectable");
	if (timestamp_parse_age(args_value(args, "keep-logs") ?: "7d", &options->keep_logs, err) <
	    0)
		return error_prefix(err, "--keep-logs");
	return 0;
}

static int run(const struct args *args)
{
	struct agent_options options;
	struct error err;

	if (read_options(args, &options, &err) < 0 ||
	    (options.node ? agent_run : agent_write_statuses)(&options, &err) < 0)
		return cli_fail(&err, STATUS_USAGE);
	return STATUS_OK;
}

const struct command command_agent = {
	.name = "agent",
	.summary = "Apply a Kubernetes cluster's policies to the pods of a node",
	.details =
		"The Helm chart runs this on each node. It watches EgressPolicy and EgressCeiling, "
		"tells the CNI plugin what a new pod may reach, and reloads the running ones. It "
		"also serves metrics, raises events for denials and prunes the logs. Pods keep "
		"their network and their policy while it is away.",
	.sets = { &options_agent },
	.run = run,
};
