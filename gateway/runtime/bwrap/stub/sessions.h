/*
 * `outgate exec`. A session is one further command, and a packet socket that its client has made:
 *
 *	client to stub		a session_request; the monitor logs it before it passes the socket
 *on stub to client		a session_news with the other ends of the command's three streams
 *	client to stub		session_signals; if the client goes, the command's group is killed
 *	stub to monitor		a session_news, once the command has ended or could not be started
 *	monitor to client	the same, once it is logged
 *
 * The streams are pipes or a terminal that are made in here, and the client copies bytes. So none
 * of its descriptors enters the sandbox, where the workload could take it from /proc and keep it.
 */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>
#include <sys/types.h>
#include <termios.h>

#define SESSIONS_MAX 128
#define SESSION_TEXT_MAX 131072
#define SESSION_FAILED 125

struct session_request {
	bool terminal; /* for standard input and output */
	bool joined; /* standard error goes where standard output does */
	struct winsize size;
	struct termios modes;
	char text[SESSION_TEXT_MAX]; /* $TERM or nothing, then each word, all with their NULs */
};

struct session_signal {
	int number;
	bool to_group;
};

struct session_news {
	int place; /* below SESSIONS_MAX. The monitor sends it with the socket. */
	int status;
	int error; /* why the command could not be started; ESHUTDOWN if the task ended under it */
};

/* Takes the socket to the monitor. Returns a descriptor that is readable when there is work. */
int sessions_open(int monitor);
void sessions_serve(void);

/* For each process that the stub has reaped. */
void sessions_note_exit(pid_t process, int status);
