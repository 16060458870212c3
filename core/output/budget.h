/*
 * Turns --max-size, --keep-size and rotation by size into the quota's limits. The I/O thread owns
 * it. The symbol store's thread and the thread that finishes a segment also charge and refund
 * bytes, through the two functions that say so.
 */
#ifndef RS_OUTPUT_BUDGET_H
#define RS_OUTPUT_BUDGET_H

#include "core/output/config.h"
#include "core/output/quota.h"
#include "core/output/segment_list.h"

/* The error for a write that the cap or the budget has no room for. No file system gives it. */
#define RS_NO_ROOM (-ENOBUFS)

/* Why workers cannot go on. */
enum rs_shortage {
	RS_SHORTAGE_NONE,
	RS_SHORTAGE_CAP,
	RS_SHORTAGE_BUDGET, /* until the next switch */
};

struct rs_budget {
	struct rs_quota quota;
	struct rs_segment_list *list;     /* set by an output that has segments */
	uint64_t cap, keep, segment_size; /* each 0 for none */
	uint64_t adopted; /* bytes of earlier runs: under `keep`, but not under `cap` */
	uint64_t freed;   /* by dropping segments or setting them aside */
	/* The workers' bytes in closed segments, and how many segments they are writing to. */
	uint64_t closed_bytes, open_segments;
	_Atomic uint64_t other_bytes;      /* of the quota's `used`, all that is not the workers' */
	_Atomic uint64_t symbols_wait_for; /* room that the symbol store lacks */
	bool may_drop;                     /* not before the start has succeeded */
	bool cap_reached;                  /* by a charge */
	/* Held back from the workers. */
	uint64_t for_next_segment, for_symbols, for_state_dump, for_tasks;
};

void rs_budget_init(struct rs_budget *budget, const struct rs_output_config *config,
		    const struct rs_notices *notices);

/* The smaller of the cap and the budget, or 0 for neither. */
uint64_t rs_budget_bound(const struct rs_budget *budget);
/* What the workers have to ask before they write, or NULL. */
struct rs_quota *rs_budget_quota(struct rs_budget *budget);

/* What is on the disk of the `written` bytes and of earlier runs, less what was set aside. */
uint64_t rs_budget_on_disk(const struct rs_budget *budget, uint64_t written);

/* Takes bytes for the output's own writes, dropping segments if need be. */
bool rs_budget_charge(struct rs_budget *budget, uint64_t bytes);
/* For any thread, and drops nothing. */
bool rs_budget_try_charge(struct rs_budget *budget, uint64_t bytes);

/* Gives back what was charged and not used. For any thread too. */
void rs_budget_refund(struct rs_budget *budget, uint64_t bytes);
/* Makes charged bytes count towards the size of their segment, as the workers' do. */
void rs_budget_count_as_content(struct rs_budget *budget, uint64_t bytes);

/* A segment that took `cost` to open is ready; the workers have left one, with `bytes` in it. */
void rs_budget_segment_opened(struct rs_budget *budget, uint64_t cost);
void rs_budget_segment_closed(struct rs_budget *budget, uint64_t bytes);

/* Drops segments ahead of need, applies any change to the members and sets the alarm. */
enum rs_shortage rs_budget_review(struct rs_budget *budget);
bool rs_budget_segment_full(const struct rs_budget *budget);

#endif
