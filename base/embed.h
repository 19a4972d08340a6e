/* Carries a file inside the program. */
#pragma once

/*
 * Defines `name` as the file's bytes, and `name`_end as the NUL after them. The compiler does not
 * see the file, so GNUmakefile must make the object depend on it.
 */
#define EMBED(name, path) EMBED_JOINED(name, ".incbin \"" path "\"\n")

/* The same for several files, given as an .incbin line each. */
#define EMBED_JOINED(name, lines)                                                              \
	__asm__(".pushsection .rodata\n"                                                       \
		".globl " #name ", " #name "_end\n"                                            \
		".hidden " #name ", " #name "_end\n" #name ":\n" lines #name "_end: .byte 0\n" \
		".popsection")
