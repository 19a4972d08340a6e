#include "base/embed.h"
#include "gateway/runtime/bwrap/stub/stub.h"

/* GNUmakefile builds it, and says where. */
#ifndef STUB_IMAGE
#define STUB_IMAGE "build/stub"
#endif

EMBED(stub_image, STUB_IMAGE);
