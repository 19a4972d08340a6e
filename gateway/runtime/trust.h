/*
 * Makes a workload trust a task's CA with no setting of its own: by replacing, in its view only,
 * the files in which programs look for roots.
 */
#pragma once

#include "base/buffer.h"

/* Where distributions keep their PEM bundle. Ends with NULL. */
extern const char *const trust_bundle_paths[];

/* Where Java keeps `cacerts`, as patterns for glob(). Ends with NULL. */
extern const char *const trust_java_store_paths[];

/*
 * Appends a Java key store that trusts each certificate of a PEM bundle. Java reads no variable for
 * its roots but JAVA_TOOL_OPTIONS, which makes every JVM print a line. The format is JKS, which all
 * versions read, with the usual password, "changeit".
 */
void trust_add_java_store(struct buffer *out, struct cursor bundle);
