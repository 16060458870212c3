/* ringspool dump: every record in time order, one a line. */
#include "tools/common/inputs.h"
#include "tools/common/terminal.h"
#include "tools/dump/fields.h"
#include "tools/dump/names.h"
#include "tools/dump/output.h"

#include <sys/stat.h>

#define COMM_WIDTH 16
#define ID_WIDTH 7

enum dump_option {
	DUMP_JSON,
	DUMP_RAW,
	DUMP_TIME,
	DUMP_CPU,
};

static const struct command_option options[] = {
	INPUTS_OPTIONS,
	{ DUMP_JSON, "json", 0, NULL, "one JSON object a line", OPTION_COMMON },
	{ DUMP_RAW, "raw", 'D', NULL, "add each record's file, offset, size and misc flags",
	  OPTION_COMMON },
	{ DUMP_TIME, "time", 0, "RANGE",
	  "only this time: 12.5,13 or 10%-20% or 14:03:00,14:03:10 or last:10s", OPTION_COMMON },
	{ DUMP_CPU, "cpu", 'C', "LIST", "only these CPUs, such as 0-3,8", OPTION_COMMON },
};

struct dump {
	struct inputs inputs;
	const char *times;
	const char *cpus;
	bool json;
	bool raw;

	struct rs_series *series;
	struct rs_slice slice;
	struct thread_names names;
	struct output *output;
	bool met_sample;
};

static int take_option(void *context, const struct command_option *option, const char *value,
		       struct ringspool_error *error)
{
	struct dump *dump = context;

	(void)error;
	switch ((enum dump_option)option->id) {

	case DUMP_JSON:
		dump->json = true;
		break;
	case DUMP_RAW:
		dump->raw = true;
		break;
	case DUMP_TIME:
		dump->times = value;
		break;
	case DUMP_CPU:
		dump->cpus = value;
		break;
	}
	return 0;
}

static void put_event_name(struct line *line, const struct rs_header_event *event)
{
	const char *name = event->name;
	struct rs_event_name made;

	if (!name) {
		made = rs_header_event_name(event);
		name = made.text;
	}
	if (line->json)
		line_text(line, "event", name);
	else
		line_put_escaped(line, name);
}

static void put_json_start(struct line *line, const struct rs_record *record, const char *comm)
{
	const struct rs_sample_id *where = &record->where;

	line_text(line, "type", rs_record_type_name(record->header.type) ?: "UNKNOWN");
	line_number(line, "time", where->time);
	if (where->cpu >= 0)
		line_signed(line, "cpu", where->cpu);
	if (record->event && record->event->attr.sample_type & PERF_SAMPLE_TID) {
		line_signed(line, "pid", where->pid);
		line_signed(line, "tid", where->tid);
	}
	if (comm)
		line_text(line, "comm", comm);
	if (record->event)
		put_event_name(line, record->event);
}

static void put_comm_and_task(struct line *line, const struct rs_sample_id *where, const char *comm)
{
	static const char spaces[COMM_WIDTH + 1] = "                ";

	line_put(line, spaces + strnlen(comm, COMM_WIDTH));
	line_put_escaped(line, comm);
	if (where->pid < 0 || where->tid < 0) {
		rs_buffer_printf(line->out, " %*d/%-*d", ID_WIDTH, where->pid, ID_WIDTH,
				 where->tid);
		return;
	}
	line_put(line, " ");
	line_put_decimal(line, (uint64_t)where->pid, ID_WIDTH, ' ');
	line_put(line, "/");
	line_put_decimal(line, (uint64_t)where->tid, -ID_WIDTH, ' ');
}

/* The columns of perf script -F comm,pid,tid,cpu,time,event --ns. */
static void put_text_start(struct line *line, const struct rs_record *record, const char *comm)
{
	const struct rs_sample_id *where = &record->where;

	put_comm_and_task(line, where, comm ? comm : "-");
	line_put(line, " [");
	if (where->cpu >= 0)
		line_put_decimal(line, (uint64_t)where->cpu, 3, '0');
	else
		line_put(line, "---");
	line_put(line, "] ");
	line_put_decimal(line, where->time / RS_SECOND, 6, ' ');
	line_put(line, ".");
	line_put_decimal(line, where->time % RS_SECOND, 9, '0');
	line_put(line, ": ");
	if (record->header.type == PERF_RECORD_SAMPLE && record->event)
		put_event_name(line, record->event);
	else
		line_put(line, rs_record_type_name(record->header.type) ?: "UNKNOWN");
	line_put(line, ":");
}

static void put_origin(const struct dump *dump, struct line *line, const struct rs_record *record)
{
	line_text(line, "file",
		  rs_reader_stream_name(rs_series_source(dump->series), record->stream));
	line_number(line, "offset", record->offset);
	line_number(line, "size", record->header.size);
	line_number(line, "misc", record->header.misc);
}

static bool put_sample(struct dump *dump, struct line *line, const struct rs_record *record)
{
	struct rs_sample sample;

	if (!record->event || rs_sample_parse(&record->event->attr, record->bytes, &sample))
		return false;
	fields_of_sample(line, &record->event->attr, &sample);
	if (sample.raw.size)
		output_raw_data(dump->output, line, record->event, sample.raw);
	return true;
}

static int put_record(struct dump *dump, const struct rs_record *record)
{
	/* Synthesized records have zeros for a trailer, but the idle task did not make them. */
	const bool has_task = record->where.tid || record->where.time ||
			      record->header.type == PERF_RECORD_SAMPLE;
	const char *comm = has_task ? thread_names_find(&dump->names, record->where.tid) : NULL;
	struct line line = output_begin_line(dump->output);

	dump->met_sample |= record->header.type == PERF_RECORD_SAMPLE;
	if (dump->json)
		put_json_start(&line, record, comm);
	else
		put_text_start(&line, record, comm);
	if (dump->raw)
		put_origin(dump, &line, record);
	if (!(record->header.type == PERF_RECORD_SAMPLE ? put_sample(dump, &line, record)
							: fields_of_record(&line, record)))
		line_bool(&line, "damaged", true);
	return output_end_line(dump->output, &line);
}

static int put_records(struct dump *dump, struct ringspool_error *error)
{
	const uint64_t end = rs_slice_end(&dump->slice);
	struct rs_record record;
	int more = 0, result = 0;

	while (!result && (more = rs_series_next(dump->series, &record, error)) > 0 &&
	       record.where.time <= end) {
		result = thread_names_note(&dump->names, &record);
		if (!result && rs_slice_has(&dump->slice, &record.where))
			result = put_record(dump, &record);
	}
	if (!result)
		result = output_flush(dump->output);
	if (result == -ENOMEM)
		return rs_out_of_memory(error);
	/* Whoever closes the pipe has seen enough. */
	if (result && result != -EPIPE)
		return rs_fail(error, result, "cannot write to standard output: %m.");
	if (!result && more >= 0 && !dump->met_sample)
		rs_slice_warn_of_no_samples(&dump->slice, &terminal_notices);
	return more < 0 ? more : 0;
}

static int dump_all(struct dump *dump, struct ringspool_error *error)
{
	int result = rs_series_slice(dump->series, &dump->slice, dump->cpus, dump->times, error);

	if (result)
		return result;
	dump->output = output_create(rs_series_header(dump->series), dump->json);
	if (!dump->output)
		return rs_out_of_memory(error);
	result = put_records(dump, error);
	output_destroy(dump->output);
	thread_names_deinit(&dump->names);
	return result;
}

static int run_dump(int argc, char **argv);

const struct command dump_command = {
	.name = "dump",
	.summary = "Print every record in time order",
	.example =
		"ringspool dump | less\n"
		"ringspool dump --json --time last:1s | jq 'select(.type == \"SAMPLE\") | .comm'",
	.options = options,
	.option_count = RS_COUNT(options),
	.run = run_dump,
};

static int run_dump(int argc, char **argv)
{
	struct dump dump = { 0 };
	struct ringspool_error error;
	struct stat out;
	/* A bar would run through the lines on a terminal, and in a pager. */
	const bool shows_progress = !fstat(STDOUT_FILENO, &out) && S_ISREG(out.st_mode);
	const int result = inputs_parse(&dump.inputs, &dump_command, argc, argv, take_option, &dump, &error)
		?: inputs_open(&dump.inputs.given, shows_progress ? "Dumping" : NULL, &dump.series, &error)
		?: dump_all(&dump, &error);

	rs_series_close(dump.series);
	inputs_deinit(&dump.inputs);
	return result ? command_fail(&error) : EXIT_OK;
}
