#include "tests/support/harness.h"

#include "core/base/files.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

static char scratch[PATH_MAX];

/* What tests are handed stays reachable from here, so that only the product's leaks are found. */
static void **handed_out;
static size_t handed_count, handed_capacity;

static void *hand_out(void *memory)
{
	cr_assert(
		!rs_array_reserve(&handed_out, &handed_capacity, handed_count + 1, sizeof(void *)));
	return handed_out[handed_count++] = memory;
}

void scratch_enter(void)
{
	char runner[PATH_MAX], source[PATH_MAX];
	RS_AUTO_BUFFER struct rs_buffer path = { 0 };
	const char *parent = getenv("TMPDIR");

	cr_assert(realpath("/proc/self/exe", runner) && getcwd(source, sizeof(source)));
	const char *build = dirname(runner);

	snprintf(scratch, sizeof(scratch), "%s/ringspool-test-XXXXXX",
		 parent ? parent : "/var/tmp");
	cr_assert(mkdtemp(scratch) && !chmod(scratch, 0755) && !chdir(scratch));
	rs_buffer_printf(&path, "%s:%s/workloads:%s:/usr/sbin:/sbin", build, build, getenv("PATH"));
	setenv("PATH", (const char *)path.data, 1);
	setenv("SOURCE", source, 1);
	setenv("BUILD", build, 1);
	setenv("HOME", scratch, 1);
	unsetenv("DEBUGINFOD_URLS");
	/* Under nohup, or in a shell's background, a recorder would never hear the test's signal.
	 */
	signal(SIGHUP, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	signal(SIGQUIT, SIG_DFL);
}

void scratch_leave(void)
{
	rs_remove_tree(AT_FDCWD, scratch);
}

static const char *captured(int fd)
{
	struct rs_buffer text = { 0 };
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	cr_assert(!rs_read_file(AT_FDCWD, path, &text));
	close(fd);
	return hand_out(text.data);
}

RS_PRINTF(2, 0) static struct run run_line(bool must_succeed, const char *format, va_list arguments)
{
	const int out = memfd_create("out", MFD_CLOEXEC), err = memfd_create("err", MFD_CLOEXEC);
	posix_spawn_file_actions_t actions;
	char *line;
	pid_t pid;
	int status;

	cr_assert(vasprintf(&line, format, arguments) >= 0);
	const char *argv[] = { "bash", "-o", "pipefail", "-c", hand_out(line), NULL };

	/* Several processes share these files, and a memfd does not serialize its position. */
	fcntl(out, F_SETFL, O_APPEND);
	fcntl(err, F_SETFL, O_APPEND);
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_addopen(&actions, 0, "/dev/null", O_RDONLY, 0);
	posix_spawn_file_actions_adddup2(&actions, out, 1);
	posix_spawn_file_actions_adddup2(&actions, err, 2);
	cr_assert(!posix_spawnp(&pid, "bash", &actions, NULL, (char **)argv, environ));
	posix_spawn_file_actions_destroy(&actions);
	cr_assert(waitpid(pid, &status, 0) == pid);
	const struct run run = {
		.status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status),
		.out = captured(out),
		.err = captured(err),
	};

	cr_assert(!strstr(run.err, "Sanitizer") && !strstr(run.err, "runtime error:"),
		  "%s\n%.6000s", line, run.err);
	cr_assert(!must_succeed || !run.status, "exit status %d from: %s\n%.3000s%.1000s",
		  run.status, line, run.err, run.out);
	return run;
}

#define RUN_LINE(must_succeed, format)                                                             \
	({                                                                                         \
		va_list arguments;                                                                 \
		va_start(arguments, format);                                                       \
		const struct run ran = run_line(must_succeed, format, arguments);                  \
		va_end(arguments);                                                                 \
		ran;                                                                               \
	})

struct run sh(const char *format, ...)
{
	return RUN_LINE(false, format);
}

struct run sh_ok(const char *format, ...)
{
	return RUN_LINE(true, format);
}

uint64_t sh_number(const char *format, ...)
{
	const struct run run = RUN_LINE(true, format);
	char *end;
	const uint64_t number = strtoull(run.out, &end, 10);

	cr_assert(end != run.out, "no number in: %.500s", run.out);
	return number;
}

struct json_object *sh_json(const char *format, ...)
{
	const struct run run = RUN_LINE(true, format);
	struct json_object *object = json_tokener_parse(run.out);

	cr_assert(object, "no JSON in: %.500s", run.out);
	return hand_out(object);
}

struct json_object *json_at(struct json_object *object, const char *pointer)
{
	struct json_object *value = NULL;

	cr_assert(!json_pointer_get(object, pointer, &value), "%s is missing from %.2000s", pointer,
		  json_object_to_json_string(object));
	return value;
}

void require(bool supported, const char *reason)
{
	if (supported)
		return;
	if (getenv("CI"))
		cr_assert_fail("a test may not skip in CI: %s", reason);
	cr_skip_test("%s", reason);
}

void require_root(void)
{
	require(geteuid() == 0, "needs root");
}

void require_tracepoints(void)
{
	require(!access("/sys/kernel/tracing/events/syscalls/sys_enter_lseek/id", R_OK),
		"needs readable system call tracepoints in /sys/kernel/tracing");
}

/* SplitMix64 */
uint64_t seeded_next(uint64_t *state)
{
	uint64_t value = *state += UINT64_C(0x9e3779b97f4a7c15);

	value = (value ^ (value >> 30)) * UINT64_C(0xbf58476d1ce4e5b9);
	value = (value ^ (value >> 27)) * UINT64_C(0x94d049bb133111eb);
	return value ^ (value >> 31);
}
