/*
 * The benchmark's clients and servers. A client checks every reply, and any fault ends it with a
 * message and no result, so a broken tunnel can never count as a fast one.
 *
 * A tunnel opens with a real ClientHello, which the origin echoes. The hello's random field holds a
 * serial number and the tunnel's purpose, which says what follows in place of TLS.
 */
#pragma once

#include <err.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define NAME "n00000.bench.test"
#define PATIENCE_S 20
#define CONNECTIONS_MAX 20000

#define HELLO_SIZE 517
#define HELLO_PURPOSE 11 /* the offset of the random field */
#define BLOCK_SIZE (64 << 20)
#define BODY_SIZE 1024

enum purpose {
	PURPOSE_CLOSE = 'c', /* the origin closes */
	PURPOSE_ECHO = 'e',
	PURPOSE_DOWNLOAD = 'd', /* for each byte from the client, a block */
	PURPOSE_UPLOAD = 'u', /* for each block from the client, a byte */
};

/* The processor-time clocks of some processes. */
struct clocks {
	clockid_t items[8];
	size_t count;
};

struct job {
	struct sockaddr_in address;
	bool proxy; /* ask with CONNECT */
	bool orphans; /* a timed command's processor time includes theirs: wait for them */
	double seconds; /* a client starts no operation after this long... */
	unsigned int most; /* ...or past this many */
	unsigned int parallel;
	unsigned int names;
	unsigned int user;
	const char *token; /* for each request to carry, or NULL */
	struct clocks contender, load; /* the load is this process and the origins */
	char **operands;
};

/* meter.c: counts operations, and prints the result as one line of JSON. */
struct meter {
	const struct job *job;
	double began, cpu, load_cpu;
	unsigned int started;
};

double meter_now(void);
struct meter meter_start(const struct job *job);
/* Counts one more operation, unless the job's time or count is used up. */
bool meter_next(struct meter *meter);
/* For when all that were started have ended well. */
void meter_report(const struct meter *meter);

/* wire.c. Sockets block, for PATIENCE_S at most, unless flags has SOCK_NONBLOCK. */
long wire_must(long result, const char *what);
void wire_tune(int fd);
int wire_connect(const struct job *job, int type);
int wire_listen(const struct job *job, int flags);
void wire_watch(int poller, int fd, uint32_t events, uint32_t tag);
/* That leaves no port in TIME-WAIT at either end. Thousands of those slow every later connect(). */
void wire_reset_at_close(int fd);
bool wire_send(int fd, const void *data, size_t size);
bool wire_receive(int fd, void *data, size_t size);

/* block.c. The receiver checks a sample of each piece at its offset, and drops the rest uncopied.
 */
void block_init(void);
bool block_send(int fd);
bool block_receive(int fd);

/* tunnel.c */
extern const char tunnel_request[];
void tunnel_hello(uint8_t hello[HELLO_SIZE], enum purpose purpose, unsigned int serial);
/* Whether a proxy's reply is whole. It must be a 200. */
bool tunnel_granted(const char *reply, size_t size);
int tunnel_open(const struct job *job, enum purpose purpose);

/* The commands */
void churn_run(const struct job *job);
void tunnel_download(const struct job *job);
void tunnel_upload(const struct job *job);
void tunnel_round_trips(const struct job *job);
void tunnel_hold(const struct job *job);
void questions_run(const struct job *job);
void https_request(const struct job *job);
void https_serve(const struct job *job);
void origin_serve(const struct job *job);
void meter_command(const struct job *job);
void delay_serve(const struct job *job);
