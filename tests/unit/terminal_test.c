#include "tests/support/harness.h"
#include "tools/common/json.h"
#include "tools/common/terminal.h"

#include <math.h>
#include <pty.h>
#include <sys/socket.h>

Test(terminal, text_cannot_steer_a_terminal)
{
	static const char *const cases[][2] = {
		{ "caf\u00e9 \u65e5\u672c \U0001f600", "caf\u00e9 \u65e5\u672c \U0001f600" },
		{ "a\033[2J\r\n\177", "a\\x1b[2J\\x0d\\x0a\\x7f" },
		{ "\xc2\x9b", "\\xc2\\x9b" },                   /* CSI as one character */
		{ "\xe2\x80\xa8", "\\xe2\\x80\\xa8" },          /* line separator */
		{ "caf\xe9", "caf\\xe9" },                      /* Latin-1 */
		{ "\xe6\x97", "\\xe6\\x97" },                   /* cut short, as task names are */
		{ "\xc0\xaf", "\\xc0\\xaf" },                   /* overlong */
		{ "\xed\xa0\x80", "\\xed\\xa0\\x80" },          /* a surrogate */
		{ "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80" }, /* past Unicode */
	};

	for (size_t i = 0; i < RS_COUNT(cases); i++) {
		char shown[64] = "";
		FILE *out = fmemopen(shown, sizeof(shown), "w");

		terminal_put_text(out, cases[i][0]);
		fclose(out);
		cr_expect_str_eq(shown, cases[i][1]);
	}
}

Test(terminal, json_is_valid_whatever_it_is_given)
{
	struct json_object *object = json_object_new_object();

	json_add_text(object, "text", "\"/\n\u00e9\xff");
	json_add_text(object, "none", NULL);
	json_add_count(object, "count", UINT64_MAX);
	json_add_real(object, "tenth", 0.1);
	json_add_real(object, "nan", NAN);
	cr_assert_str_eq(json_render(object), "{\n"
					      "  \"text\": \"\\\"/\\n\u00e9\\\\xff\",\n"
					      "  \"none\": null,\n"
					      "  \"count\": 18446744073709551615,\n"
					      "  \"tenth\": 0.1,\n"
					      "  \"nan\": null\n"
					      "}");
	json_object_put(object);
}

/* What a live line, a detail and a warning send to a terminal 11 columns wide, or to a socket. */
static const char *shown_on(bool terminal)
{
	static char shown[256];
	const struct winsize window = { .ws_col = 11 };
	const int saved = dup(STDERR_FILENO);
	size_t size = 0;
	int ends[2];

	setenv("TERM", "xterm", 1);
	cr_assert(terminal ? !openpty(&ends[0], &ends[1], NULL, NULL, &window)
			   : !socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	dup2(ends[1], STDERR_FILENO);
	terminal_live_line("a live line that is too long");
	rs_notify(&terminal_notices, RS_NOTICE_DETAIL, "detail");
	rs_notify(&terminal_notices, RS_NOTICE_WARNING, "loss");
	dup2(saved, STDERR_FILENO);
	close(ends[1]);
	for (ssize_t got; (got = read(ends[0], shown + size, sizeof(shown) - 1 - size)) > 0;)
		size += (size_t)got;
	shown[size] = '\0';
	return shown;
}

Test(terminal, colour_and_the_live_line_are_for_terminals)
{
	unsetenv("NO_COLOR");
	cr_assert_str_eq(shown_on(true),
			 "a live lin\r\033[K\033[1;33mringspool: warning:\033[0m loss\r\n");
	cr_assert_str_eq(shown_on(false), "ringspool: warning: loss\n");
	setenv("NO_COLOR", "1", 1);
	cr_assert_str_eq(shown_on(true), "a live lin\r\033[Kringspool: warning: loss\r\n");
}

Test(terminal, verbosity_chooses_the_notices)
{
	terminal_set_verbosity(1);
	cr_assert_str_eq(shown_on(false), "ringspool: detail\nringspool: warning: loss\n");
	terminal_set_verbosity(-1);
	cr_assert_str_eq(shown_on(true), "");
}
