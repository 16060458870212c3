/*
 * What a recording lost. LOST records and the LOST_SAMPLES totals count the same loss, so only one
 * kind is used.
 */
#ifndef RS_READ_LOSS_H
#define RS_READ_LOSS_H

#include "core/read/reader.h"

enum rs_loss_kind {
	RS_LOSS_NONE,
	RS_LOSS_SAMPLES,  /* a LOST record, which places loss in time */
	RS_LOSS_TOTAL,    /* a LOST_SAMPLES record that the recorder wrote */
	RS_LOSS_HARDWARE, /* one from the kernel: the PMU dropped them, and no other record counts
			     them */
	RS_LOSS_TASKS,    /* a LOST record of the dummy event: task and mapping records */
	RS_LOSS_TASK_TOTAL,
	RS_LOSS_KINDS,
};

struct rs_loss {
	enum rs_loss_kind kind;
	uint64_t count;
	const struct rs_header_event *event; /* NULL if unknown */
};

/* The loss that any record reports. */
struct rs_loss rs_loss_of(const struct rs_header *header, const struct rs_record *record);

/* Zeroed means none. Add each loss to its kind. */
struct rs_loss_sums {
	uint64_t of[RS_LOSS_KINDS];
};

/* The kind that counts a recording's lost samples: its totals if it has any. */
enum rs_loss_kind rs_loss_sample_kind(const struct rs_header *header,
				      const struct rs_loss_sums *sums);

static inline uint64_t rs_lost_samples(const struct rs_header *header,
				       const struct rs_loss_sums *sums)
{
	return sums->of[rs_loss_sample_kind(header, sums)] + sums->of[RS_LOSS_HARDWARE];
}

uint64_t rs_lost_task_records(const struct rs_header *header, const struct rs_loss_sums *sums);

#endif
