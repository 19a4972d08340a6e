#include "policy/service.h"

/* From IANA's registries of service names and of underscored DNS node names. */
/* clang-format off */
static const char *const known[] = {
	"_http._tcp.", "_https._tcp.", "_ftp._tcp.", "_ssh._tcp.", "_git._tcp.",
	"_mongodb._tcp.", "_mysql._tcp.", "_mysqlx._tcp.", "_postgresql._tcp.", "_redis._tcp.",
	"_couchbase._tcp.", "_couchbases._tcp.", "_etcd-client._tcp.", "_etcd-client-ssl._tcp.",
	"_amqp._tcp.", "_amqps._tcp.", "_mqtt._tcp.", "_secure-mqtt._tcp.",
	"_grpclb._tcp.", "_grpc_config.",
	"_ldap._tcp.", "_ldaps._tcp.", "_kerberos._tcp.", "_kerberos._udp.",
	"_hkp._tcp.", "_hkps._tcp.", "_pgpkey-http._tcp.", "_pgpkey-https._tcp.", "_openpgpkey._tcp.",
	"_imap._tcp.", "_imaps._tcp.", "_pop3._tcp.", "_pop3s._tcp.",
	"_submission._tcp.", "_submissions._tcp.", "_autodiscover._tcp.",
	"_caldav._tcp.", "_caldavs._tcp.", "_carddav._tcp.", "_carddavs._tcp.",
	"_sip._tcp.", "_sip._udp.", "_sips._tcp.", "_xmpp-client._tcp.", "_xmpps-client._tcp.",
	"_xmpp-server._tcp.", "_matrix._tcp.", "_matrix-fed._tcp.", "_minecraft._tcp.",
	"_rubygems._tcp.", "_x-puppet._tcp.", "_dmarc.", "_mta-sts.", "_acme-challenge.",
};
/* clang-format on */

static enum service skip_labels(struct cursor *text)
{
	uint64_t port;

	for (size_t i = 0; i < ARRAY_SIZE(known); i++)
		if (cursor_accept(text, known[i]))
			return SERVICE_KNOWN;
	/* RFC 9460, 2.3 and RFC 6698, 3 */
	if (cursor_accept(text, "_") && cursor_decimal(text, UINT16_MAX, &port) &&
	    (cursor_accept(text, "._https.") || cursor_accept(text, "._tcp.")))
		return SERVICE_PORT;
	return SERVICE_NONE;
}

enum service service_split(const struct name *name, struct name *host)
{
	struct cursor text = cursor_of(name->text, name->size);
	enum service service = name->text[0] == '_' ? skip_labels(&text) : SERVICE_NONE;

	if (service && name_parse(text, host))
		return service;
	*host = *name;
	return SERVICE_NONE;
}

/* The policy's verdict stops at `not_listed`, before any ceiling is asked. */
static struct verdict find_ceilings_deny(const struct judge *judge, const struct name *name)
{
	for (size_t i = 0; i < judge->ceiling_count; i++) {
		struct verdict verdict = judge_name(&(struct judge){ judge->ceilings[i] }, name);

		if (verdict.reason == REASON_DENIED_BY_RULE)
			return (struct verdict){ REASON_CEILING, verdict.rule };
	}
	return (struct verdict){ REASON_NONE };
}

struct verdict service_judge(const struct judge *judge, const struct name *name, struct name *host,
			     enum service *service)
{
	struct verdict verdict = judge_name(judge, name);

	*service = service_split(name, host);
	if (*service && (!verdict.rule || verdict.asks))
		verdict = find_ceilings_deny(judge, name);
	if (*service && !verdict.rule)
		return judge_name(judge, host);
	*service = SERVICE_NONE;
	*host = *name;
	return verdict;
}
