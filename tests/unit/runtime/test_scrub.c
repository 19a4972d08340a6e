#include "tests/unit/unit.h"

#include "gateway/runtime/bwrap/view/scrub.h"

#define PICK(list) (list)[random() % ARRAY_SIZE(list)]

static void add_noise(struct buffer *text)
{
	static const char *const pieces[] = {
		"password",  "token",
		"proxy",     "name",
		"value",     "setenv",
		"-x",	     "a",
		"://",	     "ssh",
		"@",	     ":",
		"=",	     " ",
		"\n",	     "\r",
		"\"",	     "'",
		"\\",	     "<",
		"</",	     ">",
		"/",	     "${",
		"}",	     "(",
		"#",	     "?",
		"`",	     "'''",
		"]]>",	     ":-",
		"<![CDATA[", "PRIVATE KEY-----",
	};

	for (long left = random() % 24; left; left--)
		buffer_add_text(text, PICK(pieces));
}

static void no_text_before_a_url_lets_its_password_through(void **state)
{
	srandom(1);
	for (int round = 0; round < 100000; round++) {
		auto_buffer struct buffer text = { 0 }, shown = { 0 };

		add_noise(&text);
		buffer_add_text(&text, "https://me:S3CRET@a.test/");
		add_noise(&text);
		scrub(&shown, buffer_view(&text), (enum scrub_syntax)(round % SCRUB_ALL));
		assert_null(strstr(buffer_text(&shown), "S3CRET"));
	}
}

static void settings_without_a_credential_stay_as_they_are(void **state)
{
	static const char *const lines[] = {
		"url = https://a.test:8443/npm/@scope/x?repo=a&arch=b\n",
		"url = ssh://git@a.test/x\n",
		"# Give the password when you are asked for it\n",
		"password_file = /etc/a\nalways-auth=true\nMAX_TOKENS=9\n",
		"{\"a\":\"http://a.test:1\",\"mail\":\"me@a.test\"}",
		"<url>http://a.test:1</url><mail>me@a.test</mail><password/>",
		"gpgkey=file:///a\nsigned-by=/a.gpg\n",
	};

	for (size_t i = 0; i < ARRAY_SIZE(lines) * SCRUB_ALL; i++) {
		auto_buffer struct buffer shown = { 0 };

		scrub(&shown, cursor_of_text(lines[i / SCRUB_ALL]),
		      (enum scrub_syntax)(i % SCRUB_ALL));
		assert_string_equal(buffer_text(&shown), lines[i / SCRUB_ALL]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(no_text_before_a_url_lets_its_password_through),
		cmocka_unit_test(settings_without_a_credential_stay_as_they_are),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
