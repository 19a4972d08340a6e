#include "gateway/worker/tls/trust_files.h"

#include "base/descriptors.h"
#include "base/file.h"
#include "gateway/shared/trust_store.h"
#include "gateway/worker/tls/nss_store.h"

static int write_form(int file, uint8_t form, struct cursor bundle)
{
	auto_buffer struct buffer store = { 0 };

	if (form == TRUST_BUNDLE || form == TRUST_CA_ALONE)
		return file_write_all(file,
				      form == TRUST_BUNDLE ? bundle : nss_last_certificate(bundle));
	(form == TRUST_JAVA ? trust_add_java_store : nss_add_store)(&store, bundle);
	return file_write_all(file, buffer_view(&store));
}

int trust_files_fill(int socket, struct cursor bundle, struct error *err)
{
	for (;;) {
		auto_close int file = -1;
		uint8_t form;
		size_t count;
		ssize_t size = descriptors_receive(socket, (struct iovec){ &form, sizeof(form) },
						   &file, 1, &count, 0);

		if (size == 0)
			return 0;
		if (size < 0 || write_form(file, form, bundle) < 0)
			return error_errno(err, "cannot give the sandbox the task's CA");
	}
}
