#include "gateway/runtime/oci/engine.h"

#include "base/file.h"
#include "gateway/runtime/oci/oci_json.h"

/*
 * Every storage driver keeps a container's root somewhere below the data root. A folder above a
 * bundle, such as /tmp, may be anyone's to write, so only our own `containers` counts.
 */
static char *find_folder(const json_t *spec, const char *id)
{
	const char *root = json_get_text(json_object_get(spec, "root"), "path");
	auto_free char *above = mem_strdup(root && id && !strchr(id, '/') ? root : "");

	for (char *slash; (slash = strrchr(above, '/'));) {
		auto_free char *all = NULL, *mark = NULL;
		struct stat status;

		*slash = '\0';
		all = mem_printf("%s/containers", above);
		mark = mem_printf("%s/%s/" ENGINE_HOST_CONFIG, all, id);
		if (lstat(all, &status) == 0 && status.st_uid == geteuid() &&
		    access(mark, F_OK) == 0)
			return mem_printf("%s/%s", all, id);
	}
	return NULL;
}

int engine_read(const json_t *spec, const char *id, const char *file, json_t **settings,
		struct error *err)
{
	auto_free char *folder = find_folder(spec, id);
	auto_free char *path = folder ? mem_printf("%s/%s", folder, file) : NULL;

	*settings = path ? oci_json_read(path, err) : NULL;
	return path && !*settings ? -1 : 0;
}
