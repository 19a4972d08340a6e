/* For each file named, prints how the framer reads its requests (see http_stream.h), and a NUL. */
#include "base/file.h"
#include "tests/unit/http_stream.h"

int main(int count, char **paths)
{
	for (int i = 1; i < count; i++) {
		auto_buffer struct buffer input = { 0 }, story = { 0 };
		struct error err;

		if (file_read(paths[i], 1 << 20, &input, &err) < 0) {
			fprintf(stderr, "%s\n", err.text);
			return 1;
		}
		stream_read(buffer_view(&input), false, 0, &story);
		fwrite(buffer_text(&story), 1, story.size + 1, stdout);
	}
	return 0;
}
