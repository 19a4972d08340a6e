#include "gateway/runtime/bwrap/stub/stub.h"

/* GNUmakefile builds it, and says where. */
#ifndef STUB_IMAGE
#define STUB_IMAGE "build/stub"
#endif

__asm__(".pushsection .rodata\n"
	".globl stub_image, stub_image_end\n"
	".hidden stub_image, stub_image_end\n"
	"stub_image: .incbin \"" STUB_IMAGE "\"\n"
	"stub_image_end:\n"
	".popsection\n");
