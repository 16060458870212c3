#include "tools/common/terminal.h"

#include "tools/common/text.h"

#include <poll.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>

#define CLEAR_LINE "\r\033[K"
#define RED "\033[1;31m"
#define YELLOW "\033[1;33m"
#define PLAIN "\033[0m"

#define PROGRESS_DELAY (500 * RS_MILLISECOND)
#define PROGRESS_PERIOD (100 * RS_MILLISECOND)

static atomic_int shown_verbosity;
static pthread_mutex_t output_lock = PTHREAD_MUTEX_INITIALIZER;
static bool live_line_shown; /* under output_lock */

void terminal_set_verbosity(int verbosity)
{
	shown_verbosity = verbosity;
}

static bool takes_escapes(int fd)
{
	const char *kind = getenv("TERM");

	return isatty(fd) && !(kind && !strcmp(kind, "dumb"));
}

/* Whether `fd` is a terminal, and NO_COLOR is not set. */
static bool has_colour(int fd)
{
	const char *no_color = getenv("NO_COLOR");

	return !(no_color && *no_color) && takes_escapes(fd);
}

void terminal_put_text(FILE *out, const char *text)
{
	while (*text) {
		const size_t span = text_span(text, TEXT_PRINTABLE);

		fwrite(text, 1, span, out);
		text += span;
		if (*text)
			fprintf(out, "\\x%02x", (unsigned char)*text++);
	}
}

/* Takes the lock, and leaves the cursor on an empty line. */
static void begin_output(void)
{
	pthread_mutex_lock(&output_lock);
	if (live_line_shown)
		fputs(CLEAR_LINE, stderr);
	live_line_shown = false;
}

static void end_output(void)
{
	fflush(stderr);
	pthread_mutex_unlock(&output_lock);
}

static void put_message(const char *colour, const char *label, const char *text)
{
	const bool coloured = colour && has_colour(STDERR_FILENO);

	begin_output();
	fprintf(stderr, "%sringspool:%s%s ", coloured ? colour : "", label, coloured ? PLAIN : "");
	terminal_put_text(stderr, text);
	fputc('\n', stderr);
	end_output();
}

static void say(void *context, enum rs_notice_level level, const char *text)
{
	(void)context;
	if (shown_verbosity < (level == RS_NOTICE_DETAIL ? 1 : 0))
		return;
	if (level == RS_NOTICE_WARNING)
		put_message(YELLOW, " warning:", text);
	else
		put_message(NULL, "", text);
}

const struct rs_notices terminal_notices = { .say = say };

void terminal_error(const char *format, ...)
{
	char text[2048];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	put_message(RED, "", text);
}

/* A job in the background shares its terminal with whatever the user does meanwhile. */
static bool may_show_live_line(void)
{
	if (shown_verbosity < 0 || !takes_escapes(STDERR_FILENO))
		return false;
	const pid_t foreground = tcgetpgrp(STDERR_FILENO);

	return foreground < 0 || foreground == getpgrp();
}

void terminal_live_line(const char *format, ...)
{
	struct winsize window = { 0 };
	char text[256];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);

	begin_output();
	if (text[0] && may_show_live_line()) {
		/* A line that wraps could not be replaced. */
		ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
		if (window.ws_col && window.ws_col <= sizeof(text))
			text[window.ws_col - 1] = '\0';
		text[text_span(text, TEXT_PRINTABLE)] = '\0';
		fputs(text, stderr);
		live_line_shown = true;
	}
	end_output();
}

void terminal_progress(void *label, uint64_t done, uint64_t total)
{
	static const char filled[] = "##############################";
	static _Atomic uint64_t next_drawing;
	const int width = sizeof(filled) - 1;
	const uint64_t now = rs_now(CLOCK_MONOTONIC);

	if (total && done >= total) {
		terminal_live_line("%s", "");
		return;
	}
	if (!next_drawing)
		next_drawing = now + PROGRESS_DELAY;
	if (now < next_drawing)
		return;
	next_drawing = now + PROGRESS_PERIOD;
	if (!total) {
		terminal_live_line("%s ...", (const char *)label);
		return;
	}
	const double share = (double)done / (double)total;

	terminal_live_line("%s [%-*.*s] %2d%%", (const char *)label, width, (int)(share * width),
			   filled, (int)(share * 100));
}

int terminal_finish(int status)
{
	struct pollfd out = { .fd = STDOUT_FILENO };

	terminal_live_line("%s", "");
	const int code = fflush(stdout) ? errno : 0;

	if (!ferror(stdout))
		return status;
	/* stdio keeps no errno from an earlier write, so ask whether the reader has left. */
	if (code ? code == EPIPE : poll(&out, 1, 0) > 0 && out.revents & (POLLERR | POLLHUP))
		return status;
	terminal_error("cannot write to standard output: %s.",
		       code ? strerror(code) : "part of the result is missing");
	return status ? status : EXIT_FAILURE;
}
