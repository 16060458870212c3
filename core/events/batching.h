/*
 * Intel's PEBS can collect many samples for one interrupt, which the kernel calls large PEBS. It
 * does so only for a precise event with a fixed period, on perf's own clock, whose samples hold
 * nothing that software must add.
 */
#ifndef RS_EVENTS_BATCHING_H
#define RS_EVENTS_BATCHING_H

#include "core/events/events.h"

/*
 * Unless the user has named a clock, all events get perf's if one of them could be batched, and
 * CLOCK_MONOTONIC otherwise.
 */
void rs_events_choose_clock(struct rs_events *events);

#endif
