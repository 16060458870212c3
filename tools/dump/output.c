#include "tools/dump/output.h"

#include "core/base/files.h"
#include "tools/common/terminal.h"
#include "tools/dump/decoder.h"

/* A tracepoint's text costs about three times the rest of its line, so more would only wait. */
#define BATCH_COUNT 4
#define BATCH_SIZE (256 * RS_KIB)
#define BATCH_TIME (500 * RS_MILLISECOND)
/* After this many bad formats, the rest are not tried. */
#define FAILURES_MAX 4

struct gap {
	uint32_t at; /* in the text */
	uint32_t event;
	uint32_t raw_at;
	uint32_t raw_size;
};

struct batch {
	struct rs_buffer text;
	struct rs_buffer raw;
	struct rs_buffer gaps;
	size_t gaps_filled;
	size_t text_taken;
	struct decoder *decoder; /* NULL if the recording has no formats */
};

struct output {
	const struct rs_header *header;
	bool json;
	struct rs_tracing_data tracing;
	uint32_t *formats; /* each event's index in `tracing`, or NO_FORMAT */
	unsigned int failures;

	/* A ring: one takes new lines while the others are decoded, and the next is the oldest. */
	struct batch batches[BATCH_COUNT];
	struct batch *open;
	struct rs_buffer whole; /* a batch's text with its gaps filled */
	uint64_t flushed_at;
};

static int match_formats(struct output *output)
{
	const struct rs_header *header = output->header;
	struct rs_map by_id = { 0 };
	int result = 0;

	for (size_t i = 0; i < output->tracing.format_count && !result; i++) {
		struct rs_map_entry *entry =
			rs_map_insert(&by_id, rs_tracepoint_id(&output->tracing.formats[i]));

		if (entry)
			entry->number = i;
		else
			result = -ENOMEM;
	}
	for (size_t i = 0; i < header->event_count; i++) {
		const struct perf_event_attr *attr = &header->events[i].attr;
		const bool is_tracepoint = attr->type == PERF_TYPE_TRACEPOINT;
		const struct rs_map_entry *entry = rs_map_find(&by_id, attr->config);

		output->formats[i] = is_tracepoint && entry ? (uint32_t)entry->number : NO_FORMAT;
		if (is_tracepoint && !entry)
			rs_notify(&terminal_notices, RS_NOTICE_WARNING,
				  "the recording lacks the format of %s, so its data is shown in "
				  "hex.",
				  rs_header_event_name(&header->events[i]).text);
	}
	rs_map_deinit(&by_id);
	return result;
}

static int create_decoders(struct output *output)
{
	for (size_t i = 0; i < BATCH_COUNT && output->tracing.format_count; i++) {
		output->batches[i].decoder = decoder_create(&output->tracing, output->json);
		if (!output->batches[i].decoder)
			return -ENOMEM;
	}
	return 0;
}

struct output *output_create(const struct rs_header *header, bool json)
{
	struct output *output = malloc(sizeof(*output));

	if (!output)
		return NULL;
	*output = (struct output){
		.header = header,
		.json = json,
		.formats = calloc(header->event_count, sizeof(*output->formats)),
		.open = output->batches,
		.flushed_at = rs_now(CLOCK_MONOTONIC_COARSE),
	};
	if (output->formats && rs_feature_tracing_data(header, &output->tracing) != -ENOMEM &&
	    !match_formats(output) && !create_decoders(output))
		return output;
	output_destroy(output);
	return NULL;
}

void output_destroy(struct output *output)
{
	for (size_t i = 0; i < BATCH_COUNT; i++) {
		decoder_destroy(output->batches[i].decoder);
		rs_buffer_deinit(&output->batches[i].text);
		rs_buffer_deinit(&output->batches[i].raw);
		rs_buffer_deinit(&output->batches[i].gaps);
	}
	rs_buffer_deinit(&output->whole);
	free(output->tracing.formats);
	free(output->formats);
	free(output);
}

/* The gap that comes `ahead` after the batch's first unfilled one, or NULL. */
static const struct gap *open_gap(const struct batch *batch, size_t ahead)
{
	const struct gap *gaps = (const struct gap *)batch->gaps.data;
	const size_t index = batch->gaps_filled + ahead;

	return index < batch->gaps.size / sizeof(*gaps) ? &gaps[index] : NULL;
}

static struct rs_bytes raw_of(const struct batch *batch, const struct gap *gap)
{
	return (struct rs_bytes){ batch->raw.data + gap->raw_at, gap->raw_size };
}

static void start_decoding(const struct output *output, const struct batch *batch)
{
	size_t count = 0;

	for (const struct gap *gap; (gap = open_gap(batch, count)); count++)
		if (!decoder_add(batch->decoder, output->formats[gap->event], raw_of(batch, gap)))
			break;
	if (count)
		decoder_start(batch->decoder);
}

static void give_up_on_all(struct output *output, const char *reason)
{
	if (output->failures > FAILURES_MAX)
		return;
	output->failures = FAILURES_MAX + 1;
	for (size_t i = 0; i < output->header->event_count; i++)
		output->formats[i] = NO_FORMAT;
	rs_notify(&terminal_notices, RS_NOTICE_WARNING,
		  "the remaining tracepoints are shown in hex: %s.", reason);
}

static void give_up_on(struct output *output, size_t event)
{
	if (output->formats[event] == NO_FORMAT)
		return;
	output->formats[event] = NO_FORMAT;
	rs_notify(&terminal_notices, RS_NOTICE_WARNING,
		  "cannot decode %s by the recording's format, so its data is shown in hex.",
		  rs_header_event_name(&output->header->events[event]).text);
	if (++output->failures == FAILURES_MAX)
		give_up_on_all(output, "too many formats are damaged");
}

/* Fills the next gap with `text`, or in hex if its event has been given up on. */
static void fill_gap(struct output *output, struct batch *batch, const char *text)
{
	struct line whole = line_continued(&output->whole, output->json);
	const struct gap *gap = open_gap(batch, 0);

	line_put_bytes(&whole, (const char *)batch->text.data + batch->text_taken,
		       gap->at - batch->text_taken);
	batch->text_taken = gap->at;
	if (output->formats[gap->event] == NO_FORMAT)
		line_bytes(&whole, "raw", raw_of(batch, gap).data, gap->raw_size);
	else
		line_put(&whole, text);
	batch->gaps_filled++;
}

/* Fills the gaps that the decoder has done, and starts it again if any are left. */
static void fill_decoded_gaps(struct output *output, struct batch *batch)
{
	struct decoded decoded = decoder_collect(batch->decoder);

	for (size_t i = 0; i < decoded.count && open_gap(batch, 0); i++)
		fill_gap(output, batch, rs_cursor_string(&decoded.texts));
	if (decoded.outcome == DECODER_NO_PROCESS)
		give_up_on_all(output, "cannot start a process to decode them");
	if (decoded.outcome == DECODER_BAD_FORMAT && open_gap(batch, 0))
		give_up_on(output, open_gap(batch, 0)->event);
	while (open_gap(batch, 0) && output->formats[open_gap(batch, 0)->event] == NO_FORMAT)
		fill_gap(output, batch, "");
	start_decoding(output, batch);
}

static int write_out(struct rs_buffer *text, size_t from)
{
	const size_t size = text->size - from;

	text->size = 0;
	if (text->failed)
		return -ENOMEM;
	return size ? rs_write_all(STDOUT_FILENO, text->data + from, size) : 0;
}

/* Leaves the batch empty. */
static int write_batch(struct output *output, struct batch *batch)
{
	int result = 0;

	while (!result && open_gap(batch, 0)) {
		fill_decoded_gaps(output, batch);
		result = write_out(&output->whole, 0);
	}
	if (!result)
		result = write_out(&batch->text, batch->text_taken);
	batch->raw.size = batch->gaps.size = batch->gaps_filled = batch->text_taken = 0;
	return result;
}

/* Closes the open batch, and writes the oldest, which takes its place. */
static int turn_ring(struct output *output)
{
	struct batch *closed = output->open;

	if (closed->text.failed || closed->raw.failed || closed->gaps.failed)
		return -ENOMEM;
	start_decoding(output, closed);
	output->open = &output->batches[(closed - output->batches + 1) % BATCH_COUNT];
	return write_batch(output, output->open);
}

int output_flush(struct output *output)
{
	int result = 0;

	for (size_t i = 0; i < BATCH_COUNT && !result; i++)
		result = turn_ring(output);
	output->flushed_at = rs_now(CLOCK_MONOTONIC_COARSE);
	return result;
}

struct line output_begin_line(struct output *output)
{
	struct line line = { .out = &output->open->text,
			     .json = output->json,
			     .is_first = output->json };

	if (output->json)
		line_open(&line, NULL, '{');
	return line;
}

void output_raw_data(struct output *output, struct line *line, const struct rs_header_event *event,
		     struct rs_bytes raw)
{
	struct batch *batch = output->open;
	const struct gap gap = {
		.at = (uint32_t)batch->text.size,
		.event = (uint32_t)(event - output->header->events),
		.raw_at = (uint32_t)batch->raw.size,
		.raw_size = (uint32_t)raw.size,
	};

	if (output->formats[gap.event] == NO_FORMAT) {
		line_bytes(line, "raw", raw.data, raw.size);
		return;
	}
	rs_buffer_put(&batch->gaps, &gap, sizeof(gap));
	rs_buffer_put(&batch->raw, raw.data, raw.size);
}

int output_end_line(struct output *output, struct line *line)
{
	if (output->json)
		line_close(line, '}');
	line_put(line, "\n");
	/* The time matters to someone who watches a live stream. */
	if (rs_now(CLOCK_MONOTONIC_COARSE) - output->flushed_at >= BATCH_TIME)
		return output_flush(output);
	return output->open->text.size + output->open->raw.size >= BATCH_SIZE ? turn_ring(output)
									      : 0;
}
