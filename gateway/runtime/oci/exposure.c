#include "gateway/runtime/oci/exposure.h"

#include "gateway/runtime/oci/spec.h"
#include "gateway/runtime/sandbox/path.h"

static const char *find_holder(const struct strings *shared, const char *path)
{
	for (size_t i = 0; i < shared->count; i++)
		if (path_within(path, shared->items[i]))
			return shared->items[i];
	return NULL;
}

/* A link on the way to the file is as good as the file. */
static int check_steering(const struct strings *writable, const char *file, struct error *err)
{
	auto_with(path_trail_free) struct path_trail trail = { 0 };
	const char *holder = NULL;

	path_trace(file, &trail);
	for (size_t i = 0; !holder && i < trail.steps.count; i++)
		holder = find_holder(writable, trail.steps.items[i]);
	if (holder)
		return error_set(err,
				 "the container could change the policy %s, since it can write %s; "
				 "keep the policy elsewhere, or mount that read-only",
				 file, holder);
	return 0;
}

static int check_policy(const struct strings *writable, const struct policy *policy,
			struct error *err)
{
	const struct strings *files = policy_files(policy);

	for (size_t i = 0; i < files->count; i++)
		if (check_steering(writable, files->items[i], err) < 0)
			return -1;
	return 0;
}

/* `file` may be NULL. One that is missing is reported when it is read. */
static int check_private(const struct strings *visible, const char *file, struct error *err)
{
	auto_free char *real = file ? realpath(file, NULL) : NULL;
	const char *holder = real ? find_holder(visible, real) : NULL;

	if (holder)
		return error_set(err,
				 "the container could read the credential %s, since it is given "
				 "%s; keep the file elsewhere",
				 real, holder);
	return 0;
}

static int check_credentials(const struct strings *visible, const struct task_options *options,
			     struct error *err)
{
	const char *proxy = options->upstream_proxy;

	for (size_t i = 0; i < options->secrets.count; i++) {
		const char *file = strstr(options->secrets.items[i], "=@");

		if (file && check_private(visible, file + 2, err) < 0)
			return -1;
	}
	if (proxy && proxy[0] == '@' && check_private(visible, proxy + 1, err) < 0)
		return -1;
	return check_private(visible, options->sign_key, err);
}

int exposure_check(const json_t *spec, const struct task_options *options, struct error *err)
{
	auto_with(strings_free) struct strings visible = { 0 }, writable = { 0 };
	const struct judge *judge = &options->judge;

	spec_list_shared(spec, &visible, &writable);
	for (size_t i = 0; i < judge->ceiling_count; i++)
		if (check_policy(&writable, judge->ceilings[i], err) < 0)
			return -1;
	if (check_policy(&writable, judge->policy, err) < 0)
		return -1;
	return check_credentials(&visible, options, err);
}
