/* Opening a tunnel, and the loads that keep theirs open. */
#include <openssl/ssl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/load/load.h"

const char tunnel_request[] = "CONNECT " NAME ":443 HTTP/1.1\r\nHost: " NAME ":443\r\n\r\n";

/* OpenSSL's own, padded to its usual size (RFC 7685). */
static void make_hello(uint8_t hello[HELLO_SIZE])
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	SSL *ssl = SSL_new(context);
	BIO *out = BIO_new(BIO_s_mem());

	SSL_set_options(ssl, SSL_OP_TLSEXT_PADDING);
	SSL_set_tlsext_host_name(ssl, NAME);
	SSL_set_bio(ssl, BIO_new(BIO_s_mem()), out);
	SSL_set1_groups_list(ssl, "X25519:P-256");
	SSL_connect(ssl);
	if (BIO_read(out, hello, HELLO_SIZE) != HELLO_SIZE || BIO_pending(out))
		errx(1, "OpenSSL's ClientHello is not of %d bytes", HELLO_SIZE);
	SSL_free(ssl);
	SSL_CTX_free(context);
}

void tunnel_hello(uint8_t hello[HELLO_SIZE], enum purpose purpose, unsigned int serial)
{
	static uint8_t model[HELLO_SIZE];

	if (!model[0])
		make_hello(model);
	memcpy(hello, model, HELLO_SIZE);
	hello[HELLO_PURPOSE] = (uint8_t)purpose;
	memcpy(hello + HELLO_PURPOSE + 1, &serial, sizeof(serial));
}

bool tunnel_granted(const char *reply, size_t size)
{
	if (!memmem(reply, size, "\r\n\r\n", 4))
		return false;
	if (size < 12 || memcmp(reply, "HTTP/1.1 200", 12) != 0)
		errx(1, "the proxy answered %.*s", (int)strcspn(reply, "\r"), reply);
	return true;
}

static void ask_proxy(int fd)
{
	char reply[HELLO_SIZE];
	size_t size = 0;

	if (!wire_send(fd, tunnel_request, strlen(tunnel_request)))
		err(1, "cannot send CONNECT");
	do {
		ssize_t got = recv(fd, reply + size, sizeof(reply) - size, 0);

		if (got <= 0)
			errx(1, "the proxy did not answer");
		size += (size_t)got;
	} while (!tunnel_granted(reply, size));
}

static void expect_echo(int fd, const void *data, size_t size)
{
	uint8_t echo[HELLO_SIZE];

	if (!wire_send(fd, data, size) || !wire_receive(fd, echo, size))
		errx(1, "a tunnel broke");
	if (memcmp(echo, data, size) != 0)
		errx(1, "a tunnel returned the wrong bytes");
}

int tunnel_open(const struct job *job, enum purpose purpose)
{
	int fd = wire_connect(job, SOCK_STREAM);
	uint8_t hello[HELLO_SIZE];

	if (job->proxy)
		ask_proxy(fd);
	tunnel_hello(hello, purpose, (unsigned int)fd);
	expect_echo(fd, hello, sizeof(hello));
	return fd;
}

static void transfer(const struct job *job, enum purpose purpose)
{
	int fd = tunnel_open(job, purpose);
	struct meter meter;
	char byte = 0;

	block_init();
	for (meter = meter_start(job); meter_next(&meter);) {
		if (purpose == PURPOSE_DOWNLOAD ? !wire_send(fd, &byte, 1) || !block_receive(fd)
						: !block_send(fd) || !wire_receive(fd, &byte, 1))
			errx(1, "a block arrived short or wrong");
	}
	meter_report(&meter);
}

void tunnel_download(const struct job *job)
{
	transfer(job, PURPOSE_DOWNLOAD);
}

void tunnel_upload(const struct job *job)
{
	transfer(job, PURPOSE_UPLOAD);
}

void tunnel_round_trips(const struct job *job)
{
	int fd = tunnel_open(job, PURPOSE_ECHO);
	struct meter meter = meter_start(job);
	unsigned int message[16] = { 0 };

	while (meter_next(&meter)) {
		message[0] = meter.started;
		expect_echo(fd, message, sizeof(message));
	}
	meter_report(&meter);
}

/* Reports once all are open. When standard input ends, shows that each still works. */
void tunnel_hold(const struct job *job)
{
	static int held[CONNECTIONS_MAX];
	struct meter meter = meter_start(job);

	if (job->most > CONNECTIONS_MAX)
		errx(2, "at most %d tunnels can be held", CONNECTIONS_MAX);
	while (meter_next(&meter))
		held[meter.started - 1] = tunnel_open(job, PURPOSE_ECHO);
	meter_report(&meter);
	while (getchar() != EOF)
		continue;
	for (unsigned int i = 0; i < meter.started; i++) {
		expect_echo(held[i], &i, sizeof(i));
		wire_reset_at_close(held[i]);
		close(held[i]);
	}
}
