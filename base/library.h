/*
 * Libraries that one command needs. Linked in, they would slow both starts of every task.
 *
 *	#define FUNCTIONS(each) each(first) each(second)
 *	static struct { FUNCTIONS(LIBRARY_MEMBER) } calls;
 *
 *	if (!LIBRARY_LOAD(dlopen(NAME, RTLD_NOW), calls, FUNCTIONS)) ...
 */
#pragma once

#include <dlfcn.h>
#include <stdbool.h>

/* clang-format off */
#define LIBRARY_MEMBER(name) __typeof__(name) *(name);
#define LIBRARY_FIND(name) && (table_->name = dlsym(library_, #name))
/* Whether the library, which may be NULL, has every function. */
#define LIBRARY_LOAD(library, table, functions) __extension__({ \
	__typeof__(table) *table_ = &(table); \
	void *library_ = (library); \
	library_ functions(LIBRARY_FIND); \
})
/* clang-format on */
