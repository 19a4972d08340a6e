/*
 * A pod's policy may be a tenant's work, yet root reads it and its faults are quoted in the pod's
 * events. So the kernel resolves the file, and all that it includes, beneath FOLDER/NAMESPACE.
 * Links that stay there work, as those of a ConfigMap's volume do.
 */
#include "gateway/runtime/cni/options.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>

#include "base/host_path.h"
#include "gateway/options/task_options.h"
#include "gateway/runtime/kubernetes/pod_terms.h"

/* A rename anywhere on the machine makes openat2() give up a path that has "..". */
#define OPEN_TRIES 16

static const struct command plugin = { "cni", .sets = { &options_judge, &options_task } };

struct folder {
	const char *path; /* ends with a slash */
	int fd;
};

static int open_beneath(const struct folder *folder, const char *path)
{
	struct open_how how = { .flags = O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK,
				.resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS };
	size_t size = strlen(folder->path);
	const char *below = strncmp(path, folder->path, size) == 0 ? path + size : path;
	int fd, tries = 0;

	do
		fd = path_open_how(folder->fd, below, how);
	while (fd < 0 && errno == EAGAIN && ++tries < OPEN_TRIES);
	return fd;
}

static int open_in_folder(void *context, const char *path, struct error *err)
{
	const struct folder *folder = context;
	auto_close int fd = open_beneath(folder, path);
	struct stat status;

	if (fd < 0 && errno == EXDEV)
		return error_set(err, "%s leads out of %s, where a pod's policy must stay", path,
				 folder->path);
	if (fd < 0 || fstat(fd, &status) < 0)
		return error_errno(err, "cannot open %s", path);
	if (!S_ISREG(status.st_mode))
		return error_set(err, "%s is not a regular file", path);
	return take_fd(&fd);
}

static int add_pod_policy(struct policy *policy, const struct cni_settings *settings,
			  struct error *err)
{
	auto_free char *own =
		mem_printf("%s/%s/", settings->policy_folder, settings->pod_namespace);
	auto_free char *path = mem_printf("%s%s", own, settings->pod_policy);
	auto_close int fd = open(own, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct folder folder = { own, fd };

	if (fd < 0)
		return error_errno(err, "cannot open %s, for the pod's policy %s", own,
				   settings->pod_policy);
	policy_open_with(policy, open_in_folder, &folder);
	return policy_add_file(policy, path, err) < 0 ? -1 : policy_seal(policy, err);
}

/* Replaces the policy that denies all, if there is another. */
static int load_policy(struct judge *judge, const struct cni_settings *settings, struct error *err)
{
	if (!settings->pod_policy && !settings->default_policy)
		return 0;
	policy_free(judge->policy);
	if (settings->pod_policy) {
		judge->policy = policy_new();
		return add_pod_policy(judge->policy, settings, err);
	}
	judge->policy = options_load_file(settings->default_policy, err);
	return judge->policy ? 0 : -1;
}

struct inspection {
	const struct judge *judge;
	struct destination_text pattern;
	unsigned int layer;
};

static void note_inspection(void *context, const struct pattern *pattern, unsigned int layer)
{
	struct inspection *found = context;

	/* A ceiling serves other tasks too, and may inspect a name that this one never reaches. */
	if (layer && pattern->kind == PATTERN_EXACT &&
	    judge_name(found->judge, &pattern->name).reason != REASON_NONE)
		return;
	if (!found->pattern.text[0])
		*found = (struct inspection){ found->judge, pattern_format(pattern), layer };
}

/* Without the agent, a CNI plugin can give a container neither a variable nor a file. */
static int check_needs(const struct judge *judge, struct error *err)
{
	const struct strings *secrets = policy_secret_names(judge->policy);
	struct inspection found = { judge };

	if (secrets->count)
		return error_set(err,
				 "the policy uses the secret %s, but a CNI plugin cannot give a "
				 "container its placeholder; remove that line",
				 secrets->items[0]);
	judge_each_inspected(judge, note_inspection, &found);
	if (found.pattern.text[0])
		return error_set(err,
				 "%s inspects %s, but a CNI plugin cannot give a container the "
				 "task's CA; remove inspect, methods= and paths= from that rule",
				 found.layer ? "a ceiling" : "the policy", found.pattern.text);
	return 0;
}

enum cni_code cni_options_load(struct cni_options *options, const struct cni_settings *settings,
			       struct error *err)
{
	static char *const no_words[] = { NULL };
	char *const *words = settings->words.count ? settings->words.items : no_words;

	*options = (struct cni_options){ 0 };
	if (args_parse(&plugin, words, &options->args, err) < 0 ||
	    options_load_task(&options->args, &options->task, err) < 0)
		return CNI_BAD_CONFIGURATION;
	if (!settings->agent && (load_policy(&options->task.judge, settings, err) < 0 ||
				 check_needs(&options->task.judge, err) < 0))
		return CNI_POLICY_REFUSED;
	/* What `outgate log` can filter by. */
	json_object_set_new(options->task.labels, "pod", json_optional_text(settings->pod));
	json_object_set_new(options->task.labels, "namespace",
			    json_optional_text(settings->pod_namespace));
	return CNI_OK;
}

enum cni_code cni_options_ask_agent(struct cni_options *options,
				    const struct cni_settings *settings, struct error *err)
{
	const struct pod_identity pod = { settings->pod_namespace, settings->pod,
					  settings->pod_uid };

	options->terms = pod_terms_ask(settings->agent, &pod, err);
	if (!options->terms || pod_terms_apply(options->terms, &options->task, err) < 0)
		return CNI_POLICY_REFUSED;
	return CNI_OK;
}

void cni_options_free(struct cni_options *options)
{
	task_options_free(&options->task);
	args_free(&options->args);
	json_decref(options->terms);
}
