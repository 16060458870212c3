/*
 * A recording's loss by event, CPU and time. Its totals say how many samples each event lost on
 * each CPU. A LOST record says when: since the record before it in its ring. What no LOST record
 * accounts for was lost after the CPU's last sample, if the events' rates allow that. Those that
 * return int give 0 or a negative errno.
 */
#ifndef RS_PROFILE_LOSSES_H
#define RS_PROFILE_LOSSES_H

#include "core/read/loss.h"

#define RS_UNKNOWN_EVENT UINT32_MAX

/* Zeroed means none. */
struct rs_losses {
	struct rs_loss_sums sums;
	struct rs_map parts; /* of `sums`, by CPU and event */
	uint64_t end;        /* the time of the last total */
};

/* Takes any record that is no sample, in any order. */
int rs_losses_add(struct rs_losses *losses, const struct rs_header *header,
		  const struct rs_record *record);
int rs_losses_merge(struct rs_losses *into, const struct rs_losses *from);
/* Leaves it zeroed. */
void rs_losses_deinit(struct rs_losses *losses);

/* Samples that one event lost on one CPU. */
struct rs_lost_stretch {
	uint32_t event;              /* an index in the header's, or RS_UNKNOWN_EVENT */
	int32_t cpu;                 /* -1 if it is not known */
	struct rs_time_bounds times; /* 0 if they are not known */
	uint64_t samples;
	bool is_untimed; /* nothing says when, so `times` are those of the whole recording */
};

typedef int rs_lost_stretch_visitor(void *context, const struct rs_lost_stretch *stretch);

/* Visits all of the loss, without its times. */
int rs_losses_visit(const struct rs_losses *losses, const struct rs_header *header,
		    rs_lost_stretch_visitor *visit, void *context);
/* Visits all of the loss with its times, for which it reads the recording once more. */
int rs_losses_place(const struct rs_losses *losses, struct rs_reader *reader,
		    rs_lost_stretch_visitor *visit, void *context, struct ringspool_error *error);

/* The records that a LOST record says are missing from a ring of samples; 0 for any other. */
uint64_t rs_lost_from_sample_ring(const struct rs_header *header, const struct rs_record *record);

/* `amount` times `part` / `whole`, rounded down. `part` is at most `whole`, which is not 0. */
static inline uint64_t rs_share_of(uint64_t amount, uint64_t part, uint64_t whole)
{
	return (uint64_t)((unsigned __int128)amount * part / whole);
}

#endif
