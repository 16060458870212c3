/*
 * The page of `report --html`: flame graphs and a timeline, in one file that needs no network.
 * Everything here is borrowed for the call. Text may hold any bytes, and stays text on the page.
 */
#ifndef RS_TOOLS_HTML_PAGE_H
#define RS_TOOLS_HTML_PAGE_H

#include "core/base/common.h"

#include <stdio.h>

#define PAGE_NO_PARENT UINT32_MAX

/* As many timeline buckets as a wide window can show. */
#define PAGE_BUCKETS 400

/* The rows of the table of hottest functions. */
#define PAGE_HOTTEST 12

enum page_frame_kind {
	PAGE_FRAME_USER,
	PAGE_FRAME_KERNEL,
	PAGE_FRAME_TASK,    /* a command name, at the root of its stacks */
	PAGE_FRAME_INLINED, /* user code that was inlined into its parent */
	PAGE_FRAME_STATE,   /* why a thread was off its CPU, at the end of a wait's stack */
};

/* One node of a call tree. Siblings come in any order; the page adds the root. */
struct page_frame {
	uint32_t parent; /* the index of an earlier frame, or PAGE_NO_PARENT */
	enum page_frame_kind kind;
	const char *name;
	const char *binary; /* or NULL */
	/* Of the samples whose stacks end here. The page adds up the callees. */
	uint64_t self_samples;
	uint64_t self_period; /* decides the width */
};

/* One row of an event's timeline. Each array has bucket_count entries. */
struct page_cpu {
	int cpu; /* -1 for samples that name no CPU */
	const uint64_t *samples;
	const uint64_t *lost;
};

struct page_timeline {
	uint64_t start;              /* the first bucket's timestamp, in nanoseconds */
	uint64_t bucket_time;        /* nanoseconds */
	size_t bucket_count;         /* up to PAGE_BUCKETS; 0 if samples have no time */
	const struct page_cpu *cpus; /* in the order to show */
	size_t cpu_count;
};

/* One sample, for selections. */
struct page_sample {
	uint32_t frame;     /* where its stack ends */
	uint32_t bucket;    /* of the timeline */
	int64_t wait_start; /* in nanoseconds after the timeline's start; -1 if it is no wait */
	int32_t cpu, tid;
	uint64_t period;
	const char *comm;
};

struct page_function {
	const char *name, *binary;
	uint64_t samples, period;
};

struct page_event {
	const char *name;
	const struct page_frame *frames;
	size_t frame_count;
	uint64_t lost_samples; /* which the timeline may place only in part */
	/* Only if stacks were cut short, so that the frames do not tell. The hottest comes first.
	 */
	struct page_function hottest[PAGE_HOTTEST];
	size_t hottest_count;
	struct page_timeline timeline;
	const struct page_sample *samples;
	size_t sample_count;
	unsigned int halvings; /* as in struct rs_sample_list */
};

/* A line of the header, such as "Host" or "Command". */
struct page_fact {
	const char *label;
	const char *value;
};

/* A binary whose samples have no names. */
struct page_missing_binary {
	const char *path;
	const char *reason; /* such as "not found" */
	uint64_t samples;
};

struct page {
	const char *title;     /* the recording's name */
	uint64_t lost_samples; /* of all events, also of those that have no frames */
	bool finished, loss_is_lower_bound, loss_is_estimate;
	bool filters_samples; /* by task or by code, which lost samples do not have */
	bool weighs_time;     /* periods are nanoseconds of waiting and running */
	bool is_difference; /* it has two events: the profile after a change, and the one before */
	const struct page_fact *facts;
	size_t fact_count;
	const struct page_event *events;
	size_t event_count;
	const struct page_missing_binary *missing;
	size_t missing_count;
};

/* Writes the page and flushes `out`. Returns 0 or a negative errno. */
int page_write(const struct page *page, FILE *out);

#endif
