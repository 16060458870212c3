/* Mounts that only one test sees. */
#ifndef TESTS_MOUNTS_H
#define TESTS_MOUNTS_H

/* Enters a private mount namespace, for this thread and what it starts. Needs root. */
void enter_own_mounts(void);

/* Covers the folder with a FUSE mount that nobody serves. It hangs until the fd is closed. */
int mount_hung(const char *folder);

/*
 * Goes before a recorder whose files hang. Without these rights it has to go by the path, as an
 * ordinary user does. The leak checker would wait at exit for the threads that hang.
 */
#define BY_PATH                                                                                    \
	"ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 timeout --foreground -s KILL 100 "              \
	"setpriv --bounding-set -sys_admin,-checkpoint_restore "

#endif
