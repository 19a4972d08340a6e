#include "gateway/runtime/bwrap/trust_cover.h"

#include <glob.h>

#include "base/embed.h"
#include "base/host_path.h"
#include "gateway/runtime/bwrap/injected_files.h"
#include "gateway/shared/trust_store.h"

#define PYTHON_VARIABLE "PYTHONPATH="
#define PYTHON_FOLDER "/run/outgate/python"
/* Under the home. Newer versions prefer another place, but only if this one is missing. */
#define NSS_STORE ".pki/nssdb/cert9.db"

extern const char trust_sitecustomize[];
EMBED(trust_sitecustomize, "gateway/runtime/bwrap/sitecustomize.py");

/* Below a prefix, such as a conda or a pyenv: the roots that programs bring along. */
static const char *const own_bundles[] = {
	"lib/python3*/*-packages/certifi/cacert.pem",
	"versions/*/lib/python3*/site-packages/certifi/cacert.pem",
	"ssl/cacert.pem",
	NULL,
};
static const char *const own_java_stores[] = {
	"lib/security/cacerts",
	"*/lib/security/cacerts",
	NULL,
};
static const char *const system_prefixes[] = { "/usr", "/usr/local", "/opt/*" };
/* Where each Firefox looks for policies.json, unless the machine has one in /etc/firefox. */
static const char *const firefox_folders[] = {
	"/usr/lib/firefox-esr/distribution",
	"/usr/lib/firefox/distribution",
	"/usr/lib64/firefox/distribution",
};

/* Several names lead to one store, so the file at the end of the links is replaced. */
static void replace(struct view *view, const char *prefix, const char *const *patterns,
		    const char *original)
{
	for (; *patterns; patterns++) {
		auto_free char *pattern = path_join(prefix, *patterns);
		glob_t found = { 0 };

		glob(pattern, GLOB_NOSORT, NULL, &found);
		for (size_t i = 0; i < found.gl_pathc; i++) {
			auto_free char *real = realpath(found.gl_pathv[i], NULL);

			if (real && !view_can_change(view, real))
				view_add_again(view, real, original);
		}
		globfree(&found);
	}
}

static void replace_all(struct view *view)
{
	replace(view, "/", trust_bundle_paths, INJECTED_BUNDLE);
	replace(view, "/", trust_java_store_paths, TRUST_JAVA_STORE);
	for (size_t i = 0; i < ARRAY_SIZE(system_prefixes); i++)
		replace(view, system_prefixes[i], own_bundles, INJECTED_BUNDLE);
	for (size_t i = 0; i < view->count; i++) {
		const char *share = view->entries[i].path;

		if (view->entries[i].kind != VIEW_READABLE || view->entries[i].copy_on_write)
			continue;
		replace(view, share, own_bundles, INJECTED_BUNDLE);
		replace(view, share, own_java_stores, TRUST_JAVA_STORE);
	}
}

/* The bundle has the roots that were there. */
static void replace_anchors(struct view *view)
{
	auto_free char *real = realpath(TRUST_ANCHORS, NULL), *file = NULL;

	if (!real || !view_shows(view, real) || view_can_change(view, real))
		return;
	file = path_join(real, TRUST_ANCHOR_NAME);
	view_add(view, VIEW_FRESH, real);
	view_add_again(view, file, INJECTED_BUNDLE);
}

static void seed_nss(struct view *view, const char *home)
{
	auto_free char *path = path_join(home, NSS_STORE);

	if (!view_shows(view, path))
		view_add(view, VIEW_SEED, path)->late = TRUST_NSS;
}

/* Firefox has a store in each profile. A policy fills them, from a file with one certificate. */
static void seed_firefox(struct view *view, const char *folder)
{
	auto_free char *real = realpath(folder, NULL), *policies = NULL, *root = NULL, *text = NULL;

	if (!real || !view_shows(view, real) || view_can_change(view, real))
		return;
	policies = path_join(real, "policies.json");
	if (access(policies, F_OK) == 0)
		return;
	root = path_join(real, "outgate.pem");
	text = mem_printf(
		"{\"policies\": {\"Certificates\": {\"Install\": [\"%s/outgate.pem\"]}}}\n",
		folder);
	view_add(view, VIEW_FRESH, real);
	view_add(view, VIEW_SEED, root)->late = TRUST_CA_ALONE;
	view_add_seed(view, policies, cursor_of_text(text));
}

/* A virtual environment is the workload's to change, so no file in it is replaced. */
static void lead_certifi(struct view *view, struct strings *variables)
{
	const char *given = "";

	for (size_t i = 0; i < variables->count; i++)
		if (strncmp(variables->items[i], PYTHON_VARIABLE, strlen(PYTHON_VARIABLE)) == 0)
			given = variables->items[i] + strlen(PYTHON_VARIABLE);
	view_add_file(view, PYTHON_FOLDER "/sitecustomize.py", cursor_of_text(trust_sitecustomize));
	strings_take(variables,
		     mem_printf(PYTHON_VARIABLE PYTHON_FOLDER "%s%s", given[0] ? ":" : "", given));
}

void trust_cover(struct view *view, const char *home, struct strings *variables)
{
	const char *given = NULL;

	view_add(view, VIEW_FILE, INJECTED_BUNDLE)->late = TRUST_BUNDLE;
	view_add(view, VIEW_FILE, TRUST_JAVA_STORE)->late = TRUST_JAVA;
	replace_all(view);
	replace_anchors(view);
	seed_nss(view, home);
	lead_certifi(view, variables);
	for (size_t i = 0; i < ARRAY_SIZE(firefox_folders); i++)
		seed_firefox(view, firefox_folders[i]);
	for (size_t i = 0; i < variables->count; i++)
		if (trust_is_java_variable(variables->items[i]))
			given = variables->items[i];
	strings_take(variables, trust_java_variable(TRUST_JAVA_STORE, given));
}
