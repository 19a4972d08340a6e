#include "gateway/shared/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/memory.h"

/* `ulimit -f` binds this file too. A log under that limit has no use for more. */
int shared_memory_new(size_t size, struct error *err)
{
	auto_close int fd = memfd_create("outgate", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	struct rlimit limit;

	if (fd < 0 || getrlimit(RLIMIT_FSIZE, &limit) < 0 ||
	    ftruncate(fd, (off_t)MIN(size, limit.rlim_cur)) < 0 ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
		return error_errno(err, "cannot make memory to share with the worker");
	return take_fd(&fd);
}

static void *map(void *at, size_t size, int flags, int fd)
{
	void *memory = mmap(at, size, PROT_READ | PROT_WRITE, flags, fd, 0);

	return mem_check(memory == MAP_FAILED ? NULL : memory);
}

/* What lies past the end of the file is private. */
void *shared_memory_map(int fd, size_t size)
{
	void *memory = map(NULL, size, MAP_PRIVATE | MAP_ANONYMOUS, -1);
	struct stat status;

	if (fstat(fd, &status) < 0)
		abort();
	if (status.st_size)
		map(memory, MIN(size, (size_t)status.st_size), MAP_SHARED | MAP_FIXED, fd);
	return memory;
}
