/*
 * For a guest that has only busybox:
 *
 *	probe serve NAME COMMAND...	binds NAME.stream and NAME.dgram, and runs the command
 *	probe reach NAME		prints how connect(), sendto() and sendmsg() to them end
 *	probe openat2 NAME MODE		prints how creating the file ends
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static void say(long result)
{
	printf("%s ", result < 0 ? strerrorname_np(errno) : "done");
}

int main(int argc, char **argv)
{
	struct sockaddr_un to_stream = { AF_UNIX }, to_dgram = { AF_UNIX };
	int stream = socket(AF_UNIX, SOCK_STREAM, 0), dgram = socket(AF_UNIX, SOCK_DGRAM, 0);
	struct msghdr message = { &to_dgram, sizeof(to_dgram) };

	if (argc < 3)
		return EXIT_FAILURE;
	snprintf(to_stream.sun_path, sizeof(to_stream.sun_path), "%s.stream", argv[2]);
	snprintf(to_dgram.sun_path, sizeof(to_dgram.sun_path), "%s.dgram", argv[2]);
	if (strcmp(argv[1], "serve") == 0) {
		if (bind(stream, (void *)&to_stream, sizeof(to_stream)) == 0 &&
		    bind(dgram, (void *)&to_dgram, sizeof(to_dgram)) == 0 && listen(stream, 9) == 0)
			execvp(argv[3], argv + 3);
		return EXIT_FAILURE;
	}
	if (strcmp(argv[1], "reach") == 0) {
		say(connect(stream, (void *)&to_stream, sizeof(to_stream)));
		say(sendto(dgram, "", 0, 0, (void *)&to_dgram, sizeof(to_dgram)));
		say(sendmsg(dgram, &message, 0));
	} else if (argc > 3) {
		struct open_how how = { O_CREAT | O_RDWR, strtoul(argv[3], NULL, 8) };

		say(syscall(SYS_openat2, AT_FDCWD, argv[2], &how, sizeof(how)));
	}
	return EXIT_SUCCESS;
}
