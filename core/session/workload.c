#include "core/session/workload.h"

#include <grp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define EXEC_FAILED 127

/* In the child of what may be a threaded program: nothing here allocates or locks. */
static _Noreturn void wait_and_exec(int parent, char *const *argv, const sigset_t *mask,
				    const struct rs_owner *user, bool stdout_to_stderr)
{
	char go;

	if (TEMP_FAILURE_RETRY(read(parent, &go, 1)) != 1)
		_exit(EXEC_FAILED);
	if (stdout_to_stderr)
		dup2(STDERR_FILENO, STDOUT_FILENO);
	if (mask)
		sigprocmask(SIG_SETMASK, mask, NULL);
	if (!user || user->uid == geteuid() ||
	    (!setgroups((size_t)user->group_count, user->groups) && !setgid(user->gid) &&
	     !setuid(user->uid)))
		execvp(argv[0], argv);
	const int reason = errno;

	send(parent, &reason, sizeof(reason), MSG_NOSIGNAL);
	_exit(EXEC_FAILED);
}

int rs_workload_fork(struct rs_workload *workload, char *const *argv, const sigset_t *mask,
		     const struct rs_owner *user, bool stdout_to_stderr,
		     struct ringspool_error *error)
{
	int pair[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair))
		return rs_fail(error, -errno, "cannot start %s: %m.", argv[0]);
	const pid_t pid = fork();

	if (pid == 0) {
		close(pair[0]);
		wait_and_exec(pair[1], argv, mask, user, stdout_to_stderr);
	}
	rs_close(&pair[1]);
	if (pid < 0) {
		rs_close(&pair[0]);
		return rs_fail(error, -errno, "cannot start %s: %m. Check ulimit -u.", argv[0]);
	}
	*workload = (struct rs_workload){ .pid = pid,
					  .name = argv[0],
					  .pidfd = (int)syscall(SYS_pidfd_open, pid, 0),
					  .socket = pair[0] };
	if (workload->pidfd < 0)
		return rs_fail(error, -errno,
			       "cannot watch %s: pidfd_open: %m. It needs Linux 5.3, and a sandbox "
			       "that allows it.",
			       argv[0]);
	return 0;
}

int rs_workload_release(struct rs_workload *workload, struct ringspool_error *error)
{
	int reason = 0;

	if (send(workload->socket, "", 1, MSG_NOSIGNAL) != 1 ||
	    TEMP_FAILURE_RETRY(recv(workload->socket, &reason, sizeof(reason), 0)) < 0)
		reason = errno;
	if (reason)
		return rs_fail(error, -reason, "cannot run %s: %m. %s", workload->name,
			       reason == ENOENT
				       ? "Check its name and PATH; a program in this folder "
					 "needs ./ before its name."
				       : "Check that it is an executable program.");
	rs_close(&workload->socket);
	return 0;
}

bool rs_workload_reap(struct rs_workload *workload, int milliseconds)
{
	int status = 0;

	if (!workload->pid || workload->reaped)
		return true;
	if (poll(&(struct pollfd){ .fd = workload->pidfd, .events = POLLIN }, 1, milliseconds) != 1)
		return false;
	waitpid(workload->pid, &status, 0);
	workload->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
	workload->reaped = true;
	return true;
}

void rs_workload_terminate(struct rs_workload *workload)
{
	if (workload->terminated || rs_workload_reap(workload, 0))
		return;
	workload->terminated = true;
	kill(workload->pid, SIGTERM);
}

void rs_workload_deinit(struct rs_workload *workload)
{
	if (!workload->pid)
		return;
	if (workload->socket >= 0 && !workload->reaped) {
		kill(workload->pid, SIGKILL);
		waitpid(workload->pid, NULL, 0);
	} else {
		rs_workload_terminate(workload);
	}
	rs_close(&workload->socket);
	rs_close(&workload->pidfd);
	workload->pid = 0;
}
