/* Finds out what the kernel objects to, by opening variants of an attr and closing them at once. */
#ifndef RS_EVENTS_TEST_OPEN_H
#define RS_EVENTS_TEST_OPEN_H

#include "core/events/events.h"
#include "core/events/privileges.h"

/* An event that the kernel refused. */
struct rs_refusal {
	const struct rs_event *event;
	const struct rs_event *leader; /* NULL unless it is a member of a group */
	const struct rs_event_scope *scope;
	int code;
};

/* `pid` and `cpu` are as for perf_event_open. Each function gives 0 or the negative errno. */
int rs_test_open_on(struct perf_event_attr attr, pid_t pid, int cpu);

/* Opens `attr` in the refused event's place, but alone, and on ourselves or on one whole CPU. */
int rs_test_open(const struct rs_refusal *refusal, struct perf_event_attr attr);

/* The same within its group's leader, without which some events do not open. */
int rs_test_open_in_group(const struct rs_refusal *refusal, struct perf_event_attr attr);

/* Opens the plainest event there is, on ourselves, with the bits of `extra` added. */
int rs_test_open_plain(const struct perf_event_attr *extra);

/* Here `bits` is a mask in the shape of an attr. */
bool rs_attr_has_any(const struct perf_event_attr *attr, const struct perf_event_attr *bits);
void rs_attr_clear(struct perf_event_attr *attr, const struct perf_event_attr *bits);

/* Fills `error` with the cause and the remedy. */
void rs_refusal_explain(const struct rs_refusal *refusal, struct ringspool_error *error);

#endif
