/*
 * NSS keeps PKCS #11 objects in an SQLite table: a row for an object, and a column for each kind of
 * attribute. Ours has two rows, the certificate and the trust in it. The file is two pages, the
 * schema and the table, each a leaf (https://www.sqlite.org/fileformat2.html, 1.3, 1.6 and 2.1).
 */
#include "gateway/worker/tls/nss_store.h"

#include "base/memory.h"
#include "gateway/shared/trust_store.h"

#define PAGE 65536
#define CERTIFICATE_MAX (60 << 10)
#define TABLE_LEAF 13

#define BYTES(literal)                                          \
	{                                                       \
		(const uint8_t *)(literal), sizeof(literal) - 1 \
	}
#define CKO_CERTIFICATE BYTES("\0\0\0\1")
#define CKO_NSS_TRUST BYTES("\xce\x53\x43\x53")
#define CKT_NSS_TRUSTED_DELEGATOR BYTES("\xce\x53\x43\x52")
#define CKT_NSS_MUST_VERIFY_TRUST BYTES("\xce\x53\x43\x53")

/* clang-format off */
static const char file_header[100] =
	"SQLite format 3\0"
	"\0\1" "\1\1\0" "\x40\x20\x20" /* pages of 64 KiB; a rollback journal; fixed fractions */
	"\0\0\0\1" "\0\0\0\2" /* changed once; two pages */
	"\0\0\0\0" "\0\0\0\0" /* none of them free */
	"\0\0\0\1" "\0\0\0\4" /* the schema's version and format */
	"\0\0\0\0" "\0\0\0\0" "\0\0\0\1"; /* UTF-8 */
/* clang-format on */

struct record {
	struct buffer types, values;
};

static void add_varint(struct buffer *out, size_t value)
{
	for (unsigned int shift = 21; shift; shift -= 7)
		if (value >> shift)
			buffer_add(out, &(uint8_t){ (uint8_t)(value >> shift | 0x80) }, 1);
	buffer_add(out, &(uint8_t){ value & 0x7f }, 1);
}

static void add_blob(struct record *record, struct cursor bytes)
{
	add_varint(&record->types, bytes.data ? 12 + 2 * bytes.size : 0);
	buffer_add_cursor(&record->values, bytes);
}

static void add_text(struct record *record, const char *text)
{
	add_varint(&record->types, 13 + 2 * strlen(text));
	buffer_add_text(&record->values, text);
}

static void add_integer(struct record *record, uint8_t value)
{
	add_varint(&record->types, 1);
	buffer_add(&record->values, &value, 1);
}

static void put_u16(uint8_t *at, size_t value)
{
	at[0] = (uint8_t)(value >> 8);
	at[1] = (uint8_t)value;
}

/* Frees the records. `start` is where the page's own header goes. */
static void fill_page(uint8_t *page, size_t start, struct record *records, size_t count)
{
	size_t top = PAGE;

	for (size_t i = 0; i < count; i++) {
		auto_buffer struct buffer cell = { 0 };
		size_t header = 1 + records[i].types.size; /* under 128 */

		add_varint(&cell, header + records[i].values.size);
		add_varint(&cell, i + 1);
		add_varint(&cell, header);
		buffer_add_cursor(&cell, buffer_view(&records[i].types));
		buffer_add_cursor(&cell, buffer_view(&records[i].values));
		top -= cell.size;
		memcpy(page + top, buffer_view(&cell).data, cell.size);
		put_u16(page + start + 8 + 2 * i, top);
		buffer_free(&records[i].types);
		buffer_free(&records[i].values);
	}
	page[start] = TABLE_LEAF;
	put_u16(page + start + 3, count);
	put_u16(page + start + 5, top);
}

static void write_file(struct buffer *out, const char *statement, struct record rows[2])
{
	auto_free uint8_t *file = mem_alloc(2 * (size_t)PAGE);
	struct record schema = { 0 };

	add_text(&schema, "table");
	add_text(&schema, "nssPublic");
	add_text(&schema, "nssPublic");
	add_integer(&schema, 2);
	add_text(&schema, statement);
	memcpy(file, file_header, sizeof(file_header));
	fill_page(file, sizeof(file_header), &schema, 1);
	fill_page(file + PAGE, 0, rows, 2);
	buffer_add(out, file, 2 * (size_t)PAGE);
}

static void add_objects(struct buffer *out, struct cursor whole, struct cursor name,
			struct cursor serial, struct cursor digest)
{
	const struct {
		uint32_t attribute;
		struct cursor certificate, trust;
	} columns[] = {
		{ 0x0, CKO_CERTIFICATE, CKO_NSS_TRUST }, /* CKA_CLASS */
		{ 0x1, BYTES("\1"), BYTES("\1") }, /* CKA_TOKEN */
		{ 0x2, BYTES("\0"), BYTES("\0") }, /* CKA_PRIVATE */
		{ 0x3, BYTES("outgate"), BYTES("outgate") }, /* CKA_LABEL */
		{ 0x11, whole }, /* CKA_VALUE */
		{ 0x80, BYTES("\0\0\0\0") }, /* CKA_CERTIFICATE_TYPE: X.509 */
		{ 0x81, name, name }, /* CKA_ISSUER */
		{ 0x82, serial, serial }, /* CKA_SERIAL_NUMBER */
		{ 0x101, name }, /* CKA_SUBJECT */
		{ 0x102, digest }, /* CKA_ID */
		{ 0x170, BYTES("\1"), BYTES("\1") }, /* CKA_MODIFIABLE */
		{ 0xce536358, .trust = CKT_NSS_TRUSTED_DELEGATOR }, /* for servers */
		{ 0xce536359, .trust = CKT_NSS_MUST_VERIFY_TRUST }, /* for clients */
		{ 0xce53635a, .trust = CKT_NSS_MUST_VERIFY_TRUST }, /* for code */
		{ 0xce53635b, .trust = CKT_NSS_MUST_VERIFY_TRUST }, /* for mail */
		{ 0xce536360, .trust = BYTES("\0") }, /* CKA_TRUST_STEP_UP_APPROVED */
		{ 0xce5363b4, .trust = digest }, /* CKA_CERT_SHA1_HASH */
		{ 0xce5363b5 }, /* CKA_CERT_MD5_HASH */
		{ 0xce534352 }, /* CKA_NSS_EMAIL */
	};
	auto_buffer struct buffer statement = { 0 };
	struct record rows[2] = { 0 };

	buffer_add_text(&statement, "CREATE TABLE nssPublic (id");
	add_integer(&rows[0], 1);
	add_integer(&rows[1], 2);
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		buffer_printf(&statement, ", a%x", columns[i].attribute);
		add_blob(&rows[0], columns[i].certificate);
		add_blob(&rows[1], columns[i].trust);
	}
	buffer_add_text(&statement, ")");
	write_file(out, buffer_text(&statement), rows);
}

struct cursor nss_last_certificate(struct cursor bundle)
{
	const uint8_t *end = bundle.data + bundle.size, *last = bundle.data;

	for (const uint8_t *at = last;
	     (at = memmem(at, (size_t)(end - at), TRUST_PEM_BEGIN, strlen(TRUST_PEM_BEGIN))); at++)
		last = at;
	return cursor_of(last, (size_t)(end - last));
}

void nss_add_store(struct buffer *out, struct cursor bundle)
{
	struct cursor last = nss_last_certificate(bundle);
	struct trust_fields fields;
	auto_buffer struct buffer root = { 0 };
	uint8_t digest[TRUST_SHA1_SIZE];

	if (!trust_next_certificate(&last, &root) ||
	    !trust_read_fields(buffer_view(&root), &fields) ||
	    root.size + 2 * fields.subject.size + fields.serial.size > CERTIFICATE_MAX)
		return;
	trust_sha1(buffer_view(&root), cursor_of_text(""), digest);
	add_objects(out, buffer_view(&root), fields.subject, fields.serial,
		    cursor_of(digest, sizeof(digest)));
}
