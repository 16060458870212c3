/*
 * older-kernel FEATURE[,FEATURE...] COMMAND...
 *
 * Runs the command as on a kernel that lacks the features. No kernel that scripts/guest boots does.
 *   lost         PERF_FORMAT_LOST (Linux 6.0)
 *   io-uring     io_uring itself, as in a container
 *   uring-room   io_uring beside perf rings that exceed ulimit -l, as where both are counted
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

enum feature {
	LOST,
	IO_URING,
	URING_ROOM,
	FEATURES
};

static const char *const names[FEATURES] = { "lost", "io-uring", "uring-room" };
static bool lacks[FEATURES];

/* The filter binds this process too, which makes neither call. */
static int listen_to_calls(void)
{
	struct sock_filter steps[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	const struct sock_fprog program = { sizeof(steps) / sizeof(steps[0]), steps };

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			    &program);
}

static void read_argument(const struct seccomp_notif *call, int index, void *to, size_t size)
{
	const struct iovec local = { to, size }, remote = { (void *)call->data.args[index], size };

	process_vm_readv((pid_t)call->pid, &local, 1, &remote, 1, 0);
}

static bool rings_exceed_memlock(unsigned int pid)
{
	char line[4096], *end;
	struct rlimit limit = { 0 };
	unsigned long total = 0;

	snprintf(line, sizeof(line), "/proc/%u/maps", pid);
	FILE *maps = fopen(line, "r");

	if (!maps)
		return false;
	while (fgets(line, sizeof(line), maps)) {
		const unsigned long start = strtoul(line, &end, 16);

		if (strstr(line, "[perf_event]"))
			total += strtoul(end + 1, NULL, 16) - start;
	}
	fclose(maps);
	getrlimit(RLIMIT_MEMLOCK, &limit);
	return total > limit.rlim_cur;
}

static int error_for(const struct seccomp_notif *call)
{
	struct perf_event_attr attr = { 0 };

	if (call->data.nr == SYS_io_uring_setup) {
		if (lacks[IO_URING])
			return EPERM;
		return lacks[URING_ROOM] && rings_exceed_memlock(call->pid) ? ENOMEM : 0;
	}
	read_argument(call, 0, &attr, PERF_ATTR_SIZE_VER0);
	return lacks[LOST] && (attr.read_format & PERF_FORMAT_LOST) ? EINVAL : 0;
}

static void answer(int listener)
{
	struct seccomp_notif call = { 0 };

	if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
		return;
	struct seccomp_notif_resp response = { .id = call.id, .error = -error_for(&call) };

	if (!response.error)
		response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
	ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
}

int main(int argc, char **argv)
{
	const int listener = listen_to_calls();
	int status;

	if (argc < 3 || listener < 0)
		return 2;
	for (int i = 0; i < FEATURES; i++)
		lacks[i] = strstr(argv[1], names[i]);
	const pid_t child = fork();

	if (!child) {
		execvp(argv[2], argv + 2);
		_exit(127);
	}
	struct pollfd waits[] = { { .fd = (int)syscall(SYS_pidfd_open, child, 0),
				    .events = POLLIN },
				  { .fd = listener, .events = POLLIN } };

	while (poll(waits, 2, -1) > 0 && !waits[0].revents)
		answer(listener);
	waitpid(child, &status, 0);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
