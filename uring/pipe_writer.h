/* One thread that writes what several others submit to one stream, each request in one piece. */
#ifndef RS_URING_PIPE_WRITER_H
#define RS_URING_PIPE_WRITER_H

#include "uring/engine.h"

struct rs_pipe_writer;

/* Those that return int give 0 or a negative errno. The pipe writer does not own `fd`. */
int rs_pipe_writer_create(int fd, struct rs_pipe_writer **pipe_writer);
void rs_pipe_writer_destroy(struct rs_pipe_writer *pipe_writer);

/* The writer's whole life, on its own thread: writes with `engine` until closed and empty. */
void rs_pipe_writer_run(struct rs_pipe_writer *pipe_writer, struct rs_engine *engine);

/* The rest is for any thread. */
void rs_pipe_writer_close(struct rs_pipe_writer *pipe_writer);

/* An engine for the calling thread whose writes, whatever their fd, go through the pipe writer. */
int rs_pipe_writer_engine_create(struct rs_pipe_writer *pipe_writer, struct rs_engine **engine);

/* Queues a copy of the bytes. */
int rs_pipe_writer_send(struct rs_pipe_writer *pipe_writer, const void *bytes, size_t size);

/* The first failure, after which nothing more is written. */
int rs_pipe_writer_error(struct rs_pipe_writer *pipe_writer);
uint64_t rs_pipe_writer_written(struct rs_pipe_writer *pipe_writer);

#endif
