/*
 * Each delayed function is a stub here, which jumps through its slot. If the slot is empty, it
 * first has the library loaded and all of that library's slots filled. At all other times the slots
 * are read-only, as the loader's own are.
 */
#include "base/delayed.h"

static bool forbidden;

void delayed_forbid(bool forbid)
{
	forbidden = forbid;
}

#ifndef DELAYED_LIST

int delayed_load(const char *const *names, struct error *err)
{
	return 0;
}

void delayed_print(FILE *out)
{
	fputc('\n', out);
}

#else

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#ifdef __aarch64__
#define PAGE 65536 /* the largest that a kernel may have */
#else
#define PAGE 4096
#endif
#define STATUS_NO_LIBRARY 125 /* as when `run` itself fails: 127 would blame its command */

/* Arrays, since pointers would have to be relocated at every start. */
static const struct function {
	char library[32], name[96];
	bool optional;
} functions[] = {
#define FUNCTION(library, optional, name) { library, #name, optional },
#include DELAYED_LIST
#undef FUNCTION
};

/* On pages of their own. */
static struct {
	_Alignas(PAGE) void *at[ARRAY_SIZE(functions)];
} slots __attribute__((used));

static int load(const char *library, struct error *err)
{
	void *handle;
	bool whole;

	if (forbidden)
		return error_set(err, "cannot load %s away from the host's files", library);
	handle = dlopen(library, RTLD_NOW);
	if (!handle)
		return error_set(err, "cannot load %s", dlerror());
	whole = mprotect(&slots, sizeof(slots), PROT_READ | PROT_WRITE) == 0;
	for (size_t i = 0; whole && i < ARRAY_SIZE(functions); i++)
		if (strcmp(functions[i].library, library) == 0)
			whole = (slots.at[i] = dlsym(handle, functions[i].name));
	if (mprotect(&slots, sizeof(slots), PROT_READ) < 0 || !whole)
		return error_set(err, "cannot load %s", dlerror() ?: library);
	return 0;
}

int delayed_load(const char *const *names, struct error *err)
{
	for (; *names; names++)
		for (size_t i = 0; i < ARRAY_SIZE(functions); i++)
			if (!slots.at[i] &&
			    strncmp(functions[i].library, *names, strlen(*names)) == 0 &&
			    load(functions[i].library, err) < 0)
				return -1;
	return 0;
}

void delayed_print(FILE *out)
{
	const char *last = "";

	for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
		if (functions[i].optional || strcmp(functions[i].library, last) == 0)
			continue;
		fprintf(out, "%s%s", last[0] ? " " : "", functions[i].library);
		last = functions[i].library;
	}
	fputc('\n', out);
}

__attribute__((used)) static void *resolve(size_t index)
{
	struct error err;
	int saved = errno;

	if (load(functions[index].library, &err) < 0) {
		fprintf(stderr, "outgate: %s\n", err.text);
		_exit(STATUS_NO_LIBRARY);
	}
	errno = saved;
	return slots.at[index];
}

/* LD_LIBRARY_PATH may name a folder that the workload will write to, so then nothing waits. */
__attribute__((constructor)) static void begin(void)
{
	const char *path = getenv("LD_LIBRARY_PATH");

	mprotect(&slots, sizeof(slots), PROT_READ);
	for (size_t i = 0; path && path[0] && i < ARRAY_SIZE(functions); i++)
		if (!slots.at[i] && !functions[i].optional)
			resolve(i);
}

/*
 * STUB jumps through the slot at .Lindex, or passes that index to FIRST_CALL, which keeps the
 * arguments while it calls resolve().
 */
/* clang-format off */
#if defined __x86_64__
/* The System V ABI for x86-64, 3.2.3: r11 is free, and rax and these others carry arguments. */
#define FIRST_CALL \
	"	.irp r, rax, rdi, rsi, rdx, rcx, r8, r9; push %\\r; .endr\n" \
	"	sub $128, %rsp\n" \
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups %xmm\\n, 16 * \\n(%rsp); .endr\n" \
	"	mov %r11, %rdi\n" \
	"	call resolve\n" \
	"	mov %rax, %r11\n" \
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7; movups 16 * \\n(%rsp), %xmm\\n; .endr\n" \
	"	add $128, %rsp\n" \
	"	.irp r, r9, r8, rcx, rdx, rsi, rdi, rax; pop %\\r; .endr\n" \
	"	jmp *%r11\n"
#define STUB \
	"	endbr64\n" \
	"	mov slots + 8 * .Lindex(%rip), %r11\n" \
	"	test %r11, %r11\n" \
	"	jz 1f\n" \
	"	jmp *%r11\n" \
	"1:	mov $.Lindex, %r11d\n" \
	"	jmp first_call\n"
#elif defined __aarch64__
/* AAPCS64, "Machine Registers": x16 is free, and x0 to x8 and v0 to v7 carry arguments. */
#define FIRST_CALL \
	"	stp x29, x30, [sp, -224]!\n" \
	"	mov x29, sp\n" \
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8; str x\\n, [sp, 16 + 8 * \\n]; .endr\n" \
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7; str q\\n, [sp, 96 + 16 * \\n]; .endr\n" \
	"	mov x0, x16\n" \
	"	bl resolve\n" \
	"	mov x16, x0\n" \
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7; ldr q\\n, [sp, 96 + 16 * \\n]; .endr\n" \
	"	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8; ldr x\\n, [sp, 16 + 8 * \\n]; .endr\n" \
	"	ldp x29, x30, [sp], 224\n" \
	"	br x16\n"
#define STUB \
	"	hint 34 // bti c\n" \
	"	adrp x16, slots + 8 * .Lindex\n" \
	"	ldr x16, [x16, :lo12:slots + 8 * .Lindex]\n" \
	"	cbz x16, 1f\n" \
	"	br x16\n" \
	"1:	mov x16, .Lindex\n" \
	"	b first_call\n"
#endif

#define FUNCTION(library, optional, name) \
	".globl " #name "; .hidden " #name "; .type " #name ", %function\n" \
	#name ":\n" STUB \
	".set .Lindex, .Lindex + 1\n"

__asm__(".pushsection .text\n"
	".balign 4\n"
	"first_call:\n" FIRST_CALL
	".set .Lindex, 0\n"
#include DELAYED_LIST
	".popsection");
/* clang-format on */

#endif
