#include "tests/unit/unit.h"

#include <sys/mman.h>
#include <sys/wait.h>

#include "base/file.h"
#include "gateway/runtime/bwrap/git/steps.h"
#include "tests/unit/git_model.h"

#define PICK(list) (list)[random() % ARRAY_SIZE(list)]

static void add_random_config(struct buffer *text)
{
	static const char *const headers[] = {
		"[core]",
		"[Core]",
		"[remote \"o\"]",
		"[remote.O]",
		"[branch  \"a.b\"]",
		"[user]",
		"[a.b \"c\\\"\\\\\\d\"]",
		"[ \"x\"]",
		"[credential]",
		"[remote \"p\"] ",
	};
	static const char *const names[] = {
		"url", "URL", "fetch", "pager", "name", "bare", "a-1"
	};
	static const char *const pieces[] = {
		"a",	"true",	    " ",    "\t",   "\"x ;y\"",	     "\"\"",	    "\\n",
		"\\t",	"\\b",	    "\\\\", "\\\"", "\\\n",	     "\\\r\n",	    " #c",
		";c\\", "\xc3\xa9", "=",    "[b]",  "https://t@h/r", "https://h/r", "\v",
	};
	static const char *const ends[] = { "\n", "\n", "\r\n", "\n\n", "\n# c\n", "\n\t" };
	static const char *const damage[] = {
		"\"", "\\", "[", "]", "\r", "\n", " ", ".", "_", "#"
	};

	if (random() % 8 == 0)
		buffer_add_text(text, "\xef\xbb\xbf");
	for (long sections = 1 + random() % 3; sections--;) {
		buffer_printf(text, "%s%s", PICK(headers), random() % 4 ? "\n" : "");
		for (long settings = random() % 4; settings--;) {
			bool has_value = random() % 8;

			buffer_printf(text, "%s%s", PICK(names), has_value ? " =" : "");
			for (long count = has_value ? random() % 4 : 0; count--;)
				buffer_add_text(text, PICK(pieces));
			buffer_add_text(text, PICK(ends));
		}
	}
	if (random() % 3 == 0)
		text->size--;
	if (random() % 3 == 0 && text->size && text->memory)
		text->memory[(size_t)random() % text->size] = (uint8_t)PICK(damage)[0];
}

/* Whether git accepts the text. Adds its `--list`. */
static bool ask_git(struct cursor text, struct buffer *list)
{
	auto_close int input = memfd_create("input", 0), output = memfd_create("output", 0);
	struct error err;
	int status;

	assert_int_equal(file_write_all(input, text), 0);
	if (fork() == 0) {
		if (lseek(input, 0, SEEK_SET) == 0 && dup2(input, 0) == 0 && dup2(output, 1) == 1 &&
		    dup2(output, 2) == 2 && chdir("/") == 0)
			execlp("git", "git", "config", "--file=-", "--list", "-z", NULL);
		_exit(127);
	}
	assert_true(wait(&status) > 0 && WEXITSTATUS(status) != 127);
	assert_int_equal(lseek(output, 0, SEEK_SET), 0);
	assert_int_equal(file_read_fd(output, "output", 1 << 20, list, &err), 0);
	return status == 0;
}

static void add_list(struct buffer *list, const struct git_config *config)
{
	git_config_each(setting, config) {
		buffer_printf(list, "%s%s%s", setting->key, setting->value ? "\n" : "",
			      setting->value ? setting->value : "");
		buffer_add(list, "", 1);
	}
}

/* Before 2.45, git reads a tab or a CR between words as a space. */
static void level_spaces(struct buffer *list)
{
	for (size_t i = 0; i < list->size; i++)
		if (list->memory[i] == '\t' || list->memory[i] == '\r')
			list->memory[i] = ' ';
}

static void assert_git_agrees(struct cursor text, const struct git_config *config, bool exactly)
{
	auto_buffer struct buffer ours = { 0 }, theirs = { 0 };

	assert_true(ask_git(text, &theirs));
	add_list(&ours, config);
	if (!exactly) {
		level_spaces(&ours);
		level_spaces(&theirs);
	}
	assert_int_equal(ours.size, theirs.size);
	assert_memory_equal(buffer_text(&ours), buffer_text(&theirs), ours.size);
}

TEST(git_reads_each_file_as_we_do)
{
	size_t accepted = 0, refused = 0;

	srandom(1);
	for (int round = 0; round < 400; round++) {
		auto_buffer struct buffer text = { 0 }, written = { 0 }, list = { 0 };
		auto_git_config struct git_config config;

		add_random_config(&text);
		if (model_parses(&config, buffer_view(&text))) {
			assert_git_agrees(buffer_view(&text), &config, false);
			git_config_each(setting, &config)
				git_config_write(&written, setting, setting->value);
			assert_git_agrees(buffer_view(&written), &config, true);
			accepted++;
		} else if (config.header_count) {
			assert_false(ask_git(buffer_view(&text), &list));
			refused++;
		}
	}
	assert_true(accepted > 200 && refused > 20);
}

TEST(a_nul_cannot_cut_a_key_short)
{
	static const char text[] = "[core \"pager\0\"]\nx = program\n";
	auto_git_config struct git_config config;

	assert_false(model_parses(&config, cursor_of(text, sizeof(text) - 1)));
}

TEST(no_merge_gives_the_host_more_than_inert_settings)
{
	srandom(2);
	for (int round = 0; round < 20000; round++) {
		auto_git_config struct git_config host = { 0 }, copy = { 0 };
		auto_buffer struct buffer first = { 0 }, second = { 0 };

		add_random_config(&first);
		add_random_config(&second);
		if (model_parses(&host, buffer_view(&first)) &&
		    model_parses(&copy, buffer_view(&second)) &&
		    (!model_reads_back(&host) || !model_merges_safely(&host, &copy)))
			fail_msg("%s\n---\n%s", buffer_text(&first), buffer_text(&second));
	}
}

static bool is_inert(const char *header, const char *name, const char *value)
{
	auto_git_config struct git_config config;
	auto_buffer struct buffer text = { 0 };

	buffer_printf(&text, "[%s]\n", header);
	git_config_write_value(&text, name, value);
	assert_true(model_parses(&config, buffer_view(&text)));
	return git_is_inert(config.settings, NULL);
}

TEST(a_url_is_inert_only_if_git_itself_speaks_its_protocol)
{
	static const char *const inert[] = {
		"https://ok.test/a/b.git",
		"http://x:token@ok.test:8080/a",
		"git@ok.test:a/b.git",
		"ssh://git@ok.test:22/~a/b",
		"git://ok.test/a",
		"https://[2001:db8::1]/a",
		"work:/srv/a",
	};
	static const char *const others[] = {
		"ext::sh -c id",
		"fd::3",
		"helper::x",
		"helper://x",
		"-oProxyCommand=x",
		"",
		"./local",
		"ssh://-oProxyCommand=x/a",
		"ssh://%2doProxyCommand=x/a",
		"-x:a",
		"a@-x:b",
		"a:-b",
		"/a",
		"ssh://`id`/a",
		"$(id)@a:b",
		"file:///a",
		"https://a\n/b",
		"https::x",
		"[-x]:a",
	};

	for (size_t i = 0; i < ARRAY_SIZE(inert); i++)
		assert_true(is_inert("remote \"a\"", "url", inert[i]));
	for (size_t i = 0; i < ARRAY_SIZE(others); i++)
		if (is_inert("remote \"a\"", "pushurl", others[i]) ||
		    is_inert("submodule \"a\"", "url", others[i]) ||
		    is_inert("branch \"a\"", "remote", others[i]))
			fail_msg("%s", others[i]);
	assert_false(is_inert("remote \"helper::x\"", "fetch", "a:b"));
	assert_false(is_inert("submodule \"a\"", "update", "!id"));
	assert_false(is_inert("core", "sharedrepository", "0666"));
	assert_false(is_inert("core \"x\"", "bare", "true"));
	assert_false(is_inert("core", "worktree", "/home"));
}

static void assert_shown(const char *host, const char *expected)
{
	auto_git_config struct git_config config;
	auto_buffer struct buffer shown = { 0 };

	assert_true(model_parses(&config, cursor_of_text(host)));
	assert_true(git_has_credentials(&config));
	git_show_config(&shown, &config);
	assert_string_equal(buffer_text(&shown), expected);
}

TEST(credentials_stay_outside)
{
	assert_shown("[a]b=https://u:p@ss@h/r?t=1", "[a]\n\tb = https://h/r\n");
	assert_shown("[a]b=ssh://u:p@h/r https://t@i", "[a]\n\tb = ssh://u@h/r https://i\n");
	assert_shown("[url \"https://t@h/\"]insteadOf=h:",
		     "[url \"https://h/\"]\n\tinsteadof = h:\n");
	assert_shown("[a]b=c # was https://t@h", "[a]\n\tb = c\n");
	assert_shown("[http \"https://h\"]extraHeader=X: y", "");
	assert_shown("[http]proxy=u:p@h:3128", "");
	assert_shown("[credential]helper=!echo password=p", "");
	assert_shown("[github]token=t\n[sendemail]smtpPass=p", "");
}

/* `now` is the host's file at the end, if that has changed. */
static void assert_merged(const char *host, const char *copy, const char *now, const char *expected,
			  size_t left_out)
{
	auto_git_config struct git_config first = { 0 }, base = { 0 }, left = { 0 }, last = { 0 };
	auto_buffer struct buffer shown = { 0 }, merged = { 0 };

	assert_true(model_parses(&first, cursor_of_text(host)));
	git_show_config(&shown, &first);
	assert_true(model_parses(&base, buffer_view(&shown)));
	assert_true(model_parses(&left, cursor_of_text(copy)));
	assert_true(model_parses(&last, cursor_of_text(now ? now : host)));
	assert_int_equal(git_merge_inert(&(struct git_merge){ &base, &left, &last, NULL }, &merged),
			 left_out);
	assert_string_equal(buffer_text(&merged), expected);
}

TEST(a_merge_keeps_the_hosts_comments_and_changes)
{
	assert_merged("# mine\n[user] ; me\n  name=a\n", "[user]name=a\nemail=b\n[core]pager=x",
		      NULL, "# mine\n[user] ; me\n  name=a\n\temail = b\n", 1);
	assert_merged("[user]name=a\n", "[user]name=b\nemail=c", "[user]name=d\n",
		      "[user]name=d\n\temail = c\n", 1);
	assert_merged("[branch \"a\"]\n\tremote = o\n[core]\n\tpager = x\n",
		      "[branch \"b\"]remote=o", NULL,
		      "[core]\n\tpager = x\n[branch \"b\"]\n\tremote = o\n", 1);
	assert_merged("[core]pager=x\\", "[core]pager=x\n[user]name=a", NULL,
		      "[core]pager=x\\\n\n[user]\n\tname = a\n", 0);
}

TEST(a_credential_follows_its_url_and_no_other)
{
	const char *host = "[remote \"a\"]\n\turl = https://t@h/r\n\tfetch = x\n";

	assert_merged(host, "[remote \"b\"]url=https://h/r\nfetch=y", NULL,
		      "[remote \"b\"]\n\turl = https://t@h/r\n\tfetch = y\n", 0);
	assert_merged(host, "[remote \"a\"]url=https://other/r\nfetch=x", NULL, host, 1);
	assert_merged(host, "", NULL, host, 2);
	assert_merged(host, "[remote \"a\"]url=https://h/r\nfetch=x\n[user]name=https://h/r", NULL,
		      "[remote \"a\"]\n\turl = https://t@h/r\n\tfetch = x\n"
		      "[user]\n\tname = https://h/r\n",
		      0);
}

static void assert_steps(const char *name, const char *text, const char *expected)
{
	auto_buffer struct buffer inert = { 0 };

	assert_int_equal(git_add_inert_steps(&inert, name, cursor_of_text(text),
					     cursor_of_text("exec make\n")),
			 strcmp(text, expected) == 0);
	assert_string_equal(buffer_text(&inert), expected);
}

TEST(a_rebase_keeps_all_steps_but_new_programs)
{
	assert_steps("git-rebase-todo", "pick 1 a\n\nexec make\n", "pick 1 a\n\nexec make\n");
	assert_steps("git-rebase-todo", "x id\n \texec\tid\npick 1 a\n", "pick 1 a\n");
	assert_steps("strategy", "ort\n", "ort\n");
	assert_steps("strategy", "x/../y\n", "");
	assert_steps("apply-opt", " '-q' '--unsafe-paths'\n", "");
	assert_steps("opts", "[options]strategy=x\nedit=true", "[options]\n\tedit = true\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(git_reads_each_file_as_we_do),
		cmocka_unit_test(a_nul_cannot_cut_a_key_short),
		cmocka_unit_test(no_merge_gives_the_host_more_than_inert_settings),
		cmocka_unit_test(a_url_is_inert_only_if_git_itself_speaks_its_protocol),
		cmocka_unit_test(credentials_stay_outside),
		cmocka_unit_test(a_merge_keeps_the_hosts_comments_and_changes),
		cmocka_unit_test(a_credential_follows_its_url_and_no_other),
		cmocka_unit_test(a_rebase_keeps_all_steps_but_new_programs),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
