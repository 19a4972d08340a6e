/* Usage: https METHOD HOST. Prints the response's status line. busybox's TLS knows no ECDSA key. */
#include <openssl/ssl.h>

int main(int argc, char **argv)
{
	SSL_CTX *context = SSL_CTX_new(TLS_client_method());
	char status[sizeof("HTTP/1.1 200")] = "";
	BIO *connection;
	SSL *tls = NULL;

	SSL_CTX_set_default_verify_paths(context);
	SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
	connection = BIO_new_ssl_connect(context);
	BIO_set_conn_hostname(connection, argv[2]);
	BIO_set_conn_port(connection, "443");
	BIO_get_ssl(connection, &tls);
	SSL_set_tlsext_host_name(tls, argv[2]);
	BIO_printf(connection, "%s / HTTP/1.1\r\nHost: %s\r\n\r\n", argv[1], argv[2]);
	BIO_read(connection, status, sizeof(status) - 1);
	return puts(status) < 0;
}
