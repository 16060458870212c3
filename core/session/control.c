#include "core/session/control.h"

#include "core/base/units.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#define SPACE " \t\r"

static const char *const verbs[] = {
	[RS_CONTROL_ENABLE] = "enable",     [RS_CONTROL_DISABLE] = "disable",
	[RS_CONTROL_SNAPSHOT] = "snapshot", [RS_CONTROL_EVLIST] = "evlist",
	[RS_CONTROL_STOP] = "stop",         [RS_CONTROL_PING] = "ping",
};

static size_t verb_of(const char *word)
{
	size_t verb = 0;

	while (verb < RS_COUNT(verbs) && strcmp(word, verbs[verb]) != 0)
		verb++;
	return verb;
}

static void run_line(struct rs_control *control)
{
	char *rest;

	control->line[control->length] = '\0';
	control->length = 0;
	const char *word = strtok_r(control->line, SPACE, &rest);

	if (!word)
		return;
	if (verb_of(word) < RS_COUNT(verbs))
		control->obey(control->context, (enum rs_control_verb)verb_of(word),
			      strtok_r(NULL, SPACE, &rest));
	else
		rs_notify(control->notices, RS_NOTICE_WARNING,
			  "'%.40s' is no control command. Use enable, disable, snapshot, evlist, "
			  "stop or ping.",
			  word);
}

static void read_commands(void *context)
{
	struct rs_control *control = context;
	char bytes[512];
	const ssize_t got = read(control->commands, bytes, sizeof(bytes));

	for (ssize_t i = 0; i < got; i++) {
		if (bytes[i] == '\n' || bytes[i] == '\0')
			run_line(control);
		else if (control->length < sizeof(control->line) - 1)
			control->line[control->length++] = bytes[i];
	}
	const bool hung_up = got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);

	/* perf also obeys `printf stop > fifo`. */
	control->line[control->length] = '\0';
	if (hung_up || (got < (ssize_t)sizeof(bytes) && verb_of(control->line) < RS_COUNT(verbs)))
		run_line(control);
	if (hung_up)
		rs_loop_forget(control->loop, control->commands);
}

static int open_fifo(const char *path, int *fd, struct ringspool_error *error)
{
	struct stat status;

	if (!stat(path, &status) && !S_ISFIFO(status.st_mode))
		return rs_fail(error, -EINVAL, "--control: %s is no FIFO. Make one with mkfifo.",
			       path);
	/* Being a writer too, we see no hang-up when a controller closes it between commands. */
	*fd = open(path, O_RDWR | O_NONBLOCK | O_CLOEXEC);
	if (*fd < 0)
		return rs_fail(error, -errno, "--control: cannot open %s: %m. Make it with mkfifo.",
			       path);
	return 0;
}

static int borrow_fd(const char *text, int *fd, struct ringspool_error *error)
{
	int64_t number;
	const int result = rs_parse_integer("--control fd", text, 0, INT_MAX, &number, error);

	if (result)
		return result;
	*fd = fcntl((int)number, F_DUPFD_CLOEXEC, 0);
	if (*fd < 0)
		return rs_fail(error, -errno,
			       "--control: fd %s is not open. Open it first, as in: exec %s<>FIFO",
			       text, text);
	return 0;
}

int rs_control_init(struct rs_control *control, const char *spec, struct ringspool_error *error)
{
	char names[2 * PATH_MAX];
	struct stat status;

	control->commands = control->acknowledgements = -1;
	if (!spec)
		return 0;
	const bool fifo = !strncmp(spec, "fifo:", strlen("fifo:"));

	if (!fifo && strncmp(spec, "fd:", strlen("fd:")) != 0)
		return rs_refuse(error,
				 "--control takes fifo:CTL[,ACK] or fd:CTL[,ACK], not '%.80s'.",
				 spec);
	int (*const take)(const char *, int *, struct ringspool_error *) =
		fifo ? open_fifo : borrow_fd;
	char *second = names;

	snprintf(names, sizeof(names), "%s", strchr(spec, ':') + 1);
	int result = take(strsep(&second, ","), &control->commands, error);

	if (!result && second && *second)
		result = take(second, &control->acknowledgements, error);
	if (!result && !fstat(control->commands, &status) && S_ISREG(status.st_mode))
		return rs_refuse(error,
				 "--control: fd %s is a file. Use a pipe, a FIFO or a socket.",
				 names);
	return result;
}

int rs_control_listen(struct rs_control *control)
{
	return control->commands < 0
		       ? 0
		       : rs_loop_watch(control->loop, control->commands, read_commands, control);
}

void rs_control_deinit(struct rs_control *control)
{
	rs_close(&control->commands);
	rs_close(&control->acknowledgements);
}

void rs_control_acknowledge(struct rs_control *control)
{
	static const char acknowledgement[] = "ack\n";
	struct pollfd writable = { .fd = control->acknowledgements, .events = POLLOUT };

	/* A controller that never reads them must not stall the recording. */
	if (poll(&writable, 1, 0) == 1 && writable.revents == POLLOUT &&
	    write(writable.fd, acknowledgement, sizeof(acknowledgement)) < 0)
		rs_notify(control->notices, RS_NOTICE_WARNING, "cannot acknowledge a command: %m.");
}
