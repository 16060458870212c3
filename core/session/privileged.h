/*
 * When a task runs a set-uid or set-cap program, the kernel takes its events away, and writes an
 * EXIT record for it although it goes on running. Only a look at /proc tells that from a real exit.
 * The look must be prompt and can block, so workers pass each pid to the I/O thread through a pipe.
 */
#ifndef RS_SESSION_PRIVILEGED_H
#define RS_SESSION_PRIVILEGED_H

#include "core/base/loop.h"

/* Zeroed, it counts nothing. */
struct rs_privileged_execs {
	struct rs_loop *loop;
	int pipe[2];
	uint64_t count; /* a program that has ended before the look is missed */
};

/* Counts whenever the loop turns. Gives 0 or a negative errno, and needs deinit either way. */
int rs_privileged_execs_init(struct rs_privileged_execs *execs, struct rs_loop *loop);
void rs_privileged_execs_deinit(struct rs_privileged_execs *execs);

/* Counts what was noted so far, without a turn of the loop. */
void rs_privileged_execs_catch_up(struct rs_privileged_execs *execs);

/* Takes task records, on any thread and without blocking. */
void rs_privileged_execs_note(const struct rs_privileged_execs *execs, const void *records,
			      size_t size);

#endif
