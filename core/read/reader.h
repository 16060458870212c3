/*
 * The one reader: any recording, in exact time order, in bounded memory. For one thread.
 *
 * A pass over the records is a series of rs_reader_next() calls, or one call from scan.h. Files
 * allow any number of passes. A pipe allows one, unless rs_reader_save_pipe() comes first.
 *
 * No pass gives marks, padding, rounds, compressed records, records of unknown types, or those
 * that carry a pipe's header. The header's events are fixed once the reader is open. In the pipe
 * format, the first pass may still add build ids and replace our metadata, from any of its threads.
 */
#ifndef RS_READ_READER_H
#define RS_READ_READER_H

#include "core/format/record.h"

/* One file of records. All but `name` and `size` are known once a scan has ended. */
struct rs_stream_facts {
	const char *name;
	uint64_t size; /* of the file; of what was read, for a pipe */
	/*
	 * The offset at which whole records end. In a compressed file, that is after the last
	 * compressed record that leaves no inner record split.
	 */
	uint64_t whole_end;
	bool damaged;   /* reading stopped short of the end */
	int read_error; /* the negative errno that stopped it, if that was why */
	uint64_t rounds;
	uint64_t unknown_records;
	uint64_t compressed_records;
	uint64_t compressed_bytes;  /* those records' size in the file */
	uint64_t expanded_bytes;    /* the size of what they hold */
	uint64_t largest_expansion; /* the most that one of them holds */
};

enum rs_layout {
	RS_LAYOUT_FILE,
	RS_LAYOUT_DIRECTORY, /* stream 0 is the data section of `data` */
	RS_LAYOUT_PIPE,      /* pipe format, even if it was saved in a file */
};

struct rs_reader_options {
	const struct rs_notices *notices; /* warnings about damage */
	/* Called now and then on the caller's thread. `total` is 0 if unknown. May be NULL. */
	void (*progress)(void *context, uint64_t done, uint64_t total);
	void *context;
	/* Bytes of records to sort in memory before a temporary file is used; 0: the default. */
	size_t sort_memory;
};

struct rs_reader;

/* `path` is a directory, a file, or "-" for standard input. */
int rs_reader_open(const char *path, const struct rs_reader_options *options,
		   struct rs_reader **reader, struct ringspool_error *error);
void rs_reader_close(struct rs_reader *reader);

/* Fills `error` for a failure to open a recording, with its remedy. Returns `code`. */
int rs_open_failed(struct ringspool_error *error, int code, const char *path);

const struct rs_header *rs_reader_header(const struct rs_reader *reader);
size_t rs_reader_stream_count(const struct rs_reader *reader);
const char *rs_reader_stream_name(const struct rs_reader *reader, size_t stream);
const struct rs_stream_facts *rs_reader_stream_facts(const struct rs_reader *reader, size_t stream);
enum rs_layout rs_reader_layout(const struct rs_reader *reader);

/* After a pass: the writer completed the header, and no file is cut or damaged. */
bool rs_reader_finished(const struct rs_reader *reader);

/* Before the first pass: copies a pipe to an unlinked temporary file. Does nothing to files. */
int rs_reader_save_pipe(struct rs_reader *reader, struct ringspool_error *error);

/*
 * 1 with the next record in time order, 0 at the end, or a negative errno. Damage is a notice.
 * Records with no time count as time 0, and equal times keep the order of streams and of each file.
 */
int rs_reader_next(struct rs_reader *reader, struct rs_record *record,
		   struct ringspool_error *error);

/*
 * Copies part of the trace that follows an AUXTRACE record, from `from` bytes into it. A pipe must
 * have been spooled.
 */
int rs_reader_read_payload(struct rs_reader *reader, const struct rs_record *record, uint64_t from,
			   void *to, size_t size, struct ringspool_error *error);

#endif
