#include "gateway/runtime/cni/request.h"

#include <ctype.h>
#include <net/if.h>

#include "base/ascii.h"

#define IDENTIFIER_RULE \
	"must begin with a letter or a digit, and go on with those, dots, hyphens and underscores"

const char *const cni_version_names[CNI_VERSION_COUNT] = {
	"0.3.0", "0.3.1", "0.4.0", "1.0.0", "1.1.0",
};

/* Section 2, "CNI operations". */
static const struct {
	const char *name;
	enum cni_version since;
	bool needs_container, needs_netns;
} operations[] = {
	[CNI_ADD] = { "ADD", CNI_0_3_0, true, true },
	[CNI_DEL] = { "DEL", CNI_0_3_0, true },
	[CNI_CHECK] = { "CHECK", CNI_0_4_0, true, true },
	[CNI_STATUS] = { "STATUS", CNI_1_1_0 },
	[CNI_GC] = { "GC", CNI_1_1_0 },
	[CNI_VERSION] = { "VERSION", CNI_0_3_0 },
};

/* The form of a container's ID (section 2) and of a network's name (section 1). */
static bool is_identifier(const char *text)
{
	struct cursor rest = cursor_of_text(text ? text : "");

	cursor_span(&rest, ascii_is_name_byte);
	return text && isalnum((uint8_t)text[0]) && !rest.size;
}

static bool is_interface_byte(uint8_t byte)
{
	return isgraph(byte) && !strchr("/:%", byte);
}

static bool is_interface(const char *text)
{
	struct cursor rest = cursor_of_text(text ? text : "");
	struct cursor name = cursor_span(&rest, is_interface_byte);

	return name.size && name.size < IFNAMSIZ && !rest.size && !cursor_is(name, ".") &&
	       !cursor_is(name, "..");
}

static bool find_operation(struct cni_request *request)
{
	for (size_t i = 0; request->command && i < ARRAY_SIZE(operations); i++) {
		request->operation = (enum cni_operation)i;
		if (strcmp(request->command, operations[i].name) == 0)
			return true;
	}
	return false;
}

static enum cni_code check_variables(const struct cni_request *request, struct error *err)
{
	if (!operations[request->operation].needs_container)
		return CNI_OK;
	if (!is_identifier(request->container_id))
		return cni_fail(CNI_BAD_VARIABLE, err, "CNI_CONTAINERID " IDENTIFIER_RULE);
	if (!is_interface(request->interface))
		return cni_fail(CNI_BAD_VARIABLE, err,
				"CNI_IFNAME must name an interface in 1 to %d ASCII characters, "
				"with no space, %%, / or :",
				IFNAMSIZ - 1);
	if (operations[request->operation].needs_netns && !(request->netns && *request->netns))
		return cni_fail(CNI_BAD_VARIABLE, err,
				"CNI_NETNS must be the path of a network namespace");
	return CNI_OK;
}

static enum cni_code read_version(struct cni_request *request, struct error *err)
{
	const json_t *given = json_object_get(request->config, "cniVersion");
	const char *name = json_string_value(given);
	enum cni_version since = operations[request->operation].since;

	if (!given)
		return cni_fail(CNI_BAD_VERSION, err, "the network needs a cniVersion, %s or later",
				cni_version_names[0]);
	if (!name)
		return cni_fail(CNI_UNDECODABLE, err, "cniVersion must be a string");
	while (strcmp(name, cni_version_names[request->version]) != 0)
		if (++request->version == CNI_VERSION_COUNT)
			return cni_fail(CNI_BAD_VERSION, err,
					"outgate speaks CNI %s to %s, and not cniVersion '%s'",
					cni_version_names[0],
					cni_version_names[CNI_VERSION_COUNT - 1], name);
	if (request->version < since)
		return cni_fail(CNI_BAD_VERSION, err, "%s needs cniVersion %s or later, not %s",
				request->command, cni_version_names[since], name);
	return CNI_OK;
}

static enum cni_code decode(struct cni_request *request, struct cursor input, struct error *err)
{
	json_error_t fault;

	/* Before 1.0.0, VERSION took no input. */
	if (!input.size)
		input = cursor_of_text(request->operation == CNI_VERSION ? "{}" : "");
	request->config =
		json_loadb((const char *)input.data, input.size, JSON_REJECT_DUPLICATES, &fault);
	if (!json_is_object(request->config))
		return cni_fail(CNI_UNDECODABLE, err, "standard input is not a JSON object: %s",
				request->config ? "it is an array" : fault.text);
	return CNI_OK;
}

enum cni_code cni_request_read(struct cni_request *request, struct cursor input, struct error *err)
{
	enum cni_code code;

	if (!find_operation(request))
		return cni_fail(CNI_BAD_VARIABLE, err,
				"CNI_COMMAND must be ADD, DEL, CHECK, STATUS, GC or VERSION");
	code = decode(request, input, err);
	if (code || request->operation == CNI_VERSION)
		return code;
	code = read_version(request, err);
	if (code)
		return code;
	request->network = json_get_text(request->config, "name");
	if (!is_identifier(request->network))
		return cni_fail(CNI_BAD_CONFIGURATION, err,
				"the network's \"name\" " IDENTIFIER_RULE);
	return check_variables(request, err);
}

void cni_request_free(struct cni_request *request)
{
	json_decref(take_pointer(&request->config));
}

bool cni_member_is(const json_t *object, const char *key, const char *text)
{
	const char *value = json_get_text(object, key);

	return value && strcmp(value, text) == 0;
}

const json_t *cni_find_item(const json_t *list, const char *key, const char *text,
			    const char *second_key, const char *second_text)
{
	for (size_t i = 0; i < json_array_size(list); i++) {
		const json_t *item = json_array_get(list, i);

		if (cni_member_is(item, key, text) &&
		    (!second_key || cni_member_is(item, second_key, second_text)))
			return item;
	}
	return NULL;
}
