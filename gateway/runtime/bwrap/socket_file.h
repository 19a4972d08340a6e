/* The monitor's part in closing the host's Unix sockets without Landlock (stub/sockets.h). */
#pragma once

/* Sends the stub a descriptor for the file that a socket of the sandbox's is bound to. */
void socket_file_answer(int channel, int socket);
