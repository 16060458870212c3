/* A benchmark's result as a table, as JSON and as a chart. */
#ifndef RS_TOOLS_BENCH_BENCH_H
#define RS_TOOLS_BENCH_BENCH_H

#include "core/bench/bench.h"

#include <stdio.h>

/* "synthetic" or "kernel". */
const char *bench_source_name(enum rs_bench_source source);

/* On stdout. */
void bench_print_table(const struct rs_bench_config *config, const struct rs_bench *bench);
void bench_print_json(const struct rs_bench_config *config, const struct rs_bench *bench);

void bench_write_chart(const struct rs_bench *bench, FILE *out);

#endif
