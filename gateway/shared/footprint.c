#include "gateway/shared/footprint.h"

#include <link.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* More than a start uses, and less than the gap that the kernel keeps free below a stack. */
#define STACK_SPAN (128 << 10)
/* For the calls that are made while the stack is trimmed. */
#define STACK_MARGIN 1024

/* LeakSanitizer reads all of a library's data, and does so during exit(). */
#ifdef __SANITIZE_ADDRESS__
#define MAY_DROP 0
#else
#define MAY_DROP 1
#endif

static char *page_of(char *address)
{
	return address - (uintptr_t)address % (uintptr_t)getpagesize();
}

void footprint_trim(void)
{
	char *end = page_of((char *)__builtin_frame_address(0) - STACK_MARGIN);

	malloc_trim(0);
	madvise(end - STACK_SPAN, STACK_SPAN, MADV_DONTNEED);
}

static char *find_segment(const struct dl_phdr_info *library, uint32_t type)
{
	for (size_t i = 0; i < library->dlpi_phnum; i++)
		if (library->dlpi_phdr[i].p_type == type)
			/* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives numbers */
			return (char *)(library->dlpi_addr + library->dlpi_phdr[i].p_vaddr);
	return NULL;
}

/*
 * The tables (.data.rel.ro) open the RELRO segment. What follows them stays: the dynamic section,
 * which the loader reads, and the GOT, through which the library calls its own functions.
 */
static int drop_tables(struct dl_phdr_info *library, size_t size, void *context)
{
	char *first = find_segment(library, PT_GNU_RELRO), *end = find_segment(library, PT_DYNAMIC);
	const char *name = basename(library->dlpi_name);

	if (!first || !end || (!strstr(name, "libcrypto.so") && !strstr(name, "libssl.so")))
		return 0;
	first = page_of(first);
	end = page_of(end);
	/* Left readable, the pages would come back from the file, with wrong pointers. */
	if (first < end && mprotect(first, (size_t)(end - first), PROT_NONE) == 0)
		madvise(first, (size_t)(end - first), MADV_DONTNEED);
	return 0;
}

static void leave(int status, void *context)
{
	fflush(NULL);
	_exit(status);
}

void footprint_drop_openssl(void)
{
	if (MAY_DROP && on_exit(leave, NULL) == 0)
		dl_iterate_phdr(drop_tables, NULL);
}
