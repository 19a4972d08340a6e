#include "gateway/worker/tls/root_bundle.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "gateway/shared/trust_store.h"

void bundle_map(struct bundle *bundle, const char *const *paths)
{
	auto_close int fd = -1;
	struct stat status;
	void *start;

	for (; *paths && fd < 0; paths++)
		fd = open(*paths, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
	if (fd < 0 || fstat(fd, &status) < 0 || status.st_size > TRUST_FILE_MAX)
		return;
	start = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (start != MAP_FAILED)
		bundle->mapped = cursor_of(start, (size_t)status.st_size);
}

/* The file may have shrunk. Past its end our own read would be a SIGBUS; the kernel's just fails.
 */
bool bundle_read(const struct bundle *bundle, struct buffer *pem)
{
	struct cursor rest = bundle->mapped, piece;
	int ends[2];

	if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0)
		return false;
	while (rest.size && cursor_take(&rest, MIN(rest.size, PIPE_BUF), &piece) &&
	       write(ends[1], piece.data, piece.size) == (ssize_t)piece.size &&
	       read(ends[0], buffer_reserve(pem, piece.size), piece.size) == (ssize_t)piece.size)
		pem->size += piece.size;
	close(ends[0]);
	close(ends[1]);
	buffer_add_text(pem, "\n");
	buffer_add_cursor(pem, bundle->extra);
	return true;
}
