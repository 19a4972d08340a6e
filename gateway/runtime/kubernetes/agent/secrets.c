#include "gateway/runtime/kubernetes/agent/secrets.h"

#include <fcntl.h>
#include <openssl/evp.h>

#include "base/file.h"
#include "gateway/options/command.h"
#include "gateway/shared/secret.h"

#define FOLDER "%s/secrets"

int secrets_make_folder(const struct agent *agent, struct error *err)
{
	auto_free char *path = mem_printf(FOLDER, agent->options->folder);

	/* The socket is beside it, and gives any pod's terms to whoever can reach it. */
	if (file_make_folders(path, 0700, err) < 0)
		return -1;
	if (chmod(agent->options->folder, 0700) < 0)
		return error_errno(err, "cannot close %s to others", agent->options->folder);
	return 0;
}

static json_t *all_values(const struct agent *agent)
{
	return json_object_get(mirror_find(&agent->mirrors[MIRROR_SECRET], agent->namespace,
					   agent->options->secret),
			       "data");
}

/* Decodes it into `storage`. */
static int read_value(const char *name, const char *base64, struct buffer *storage,
		      struct cursor *value, struct error *err)
{
	struct cursor text = cursor_of_text(base64);
	int padding = cursor_ends_with(text, "==") + cursor_ends_with(text, "=");
	int size = EVP_DecodeBlock(buffer_reserve(storage, text.size), text.data, (int)text.size);

	storage->size = size > padding ? (size_t)(size - padding) : 0;
	*value = buffer_view(storage);
	return secret_check_value(name, value, err);
}

void secrets_describe(const struct agent *agent, const char *namespace, struct buffer *out)
{
	auto_free char *prefix = mem_printf("%s.", namespace);
	const char *key;
	json_t *base64;

	json_object_foreach(all_values(agent), key, base64) {
		auto_secret struct buffer storage = { 0 };
		struct cursor value;
		struct error err;

		if (!strchr(key, '.') || strncmp(key, prefix, strlen(prefix)) == 0)
			buffer_printf(out, " %s=%d", key,
				      read_value(key, json_string_value(base64) ?: "", &storage,
						 &value, &err));
	}
}

/* By a rename, so that a monitor never reads half a value. */
static int replace_file(const struct agent *agent, const char *path, struct cursor value,
			struct error *err)
{
	auto_free char *draft = mem_printf("%s/secret.new", agent->options->folder);
	auto_secret struct buffer old = secret_buffer();
	auto_close int fd = -1;

	if (file_read(path, SECRET_SIZE_MAX, &old, err) == 0 &&
	    cursor_equal(buffer_view(&old), value))
		return 0;
	fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
	if (fd < 0 || file_write_all(fd, value) < 0 || close(take_fd(&fd)) < 0 ||
	    rename(draft, path) < 0)
		return error_errno(err, "cannot write %s", path);
	return 0;
}

char *secrets_provide(const struct agent *agent, const char *namespace, const char *name,
		      struct error *err)
{
	auto_free char *key = mem_printf("%s.%s", namespace, name);
	auto_free char *path = mem_printf(FOLDER "/%s", agent->options->folder, key);
	const json_t *all = all_values(agent);
	const char *base64 = json_get_text(all, key) ?: json_get_text(all, name);
	auto_secret struct buffer storage = { 0 };
	struct cursor value;

	if (!base64) {
		error_format(err, "the Secret %s/%s has no value for %s or %s", agent->namespace,
			     agent->options->secret, key, name);
		return NULL;
	}
	if (read_value(name, base64, &storage, &value, err) < 0 ||
	    replace_file(agent, path, value, err) < 0)
		return NULL;
	return take_pointer(&path);
}

void secrets_refresh(const struct agent *agent)
{
	auto_free char *folder = mem_printf(FOLDER, agent->options->folder);
	auto_with(strings_free) struct strings files = { 0 };

	file_list(AT_FDCWD, folder, &files);
	for (size_t i = 0; i < files.count; i++) {
		auto_free char *path = mem_printf("%s/%s", folder, files.items[i]), *kept = NULL;
		char *name = files.items[i];
		const char *namespace = strsep(&name, ".");
		struct error err = { "" };

		if (name && json_object_get(agent->mirrors[MIRROR_PODS].objects, namespace))
			kept = secrets_provide(agent, namespace, name, &err);
		if (!kept && err.text[0])
			cli_message("%s", err.text);
		if (!kept)
			unlink(path);
	}
}
