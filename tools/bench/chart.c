/* A benchmark's result as an SVG bar chart. No text in it is the user's, so none is escaped. */
#include "tools/bench/bench.h"

#include <math.h>

#define WIDTH 940
#define TOP 58
#define ROW_HEIGHT 26
#define BAR_WIDTH 150

struct column {
	const char *title;
	const char *note;
	int x;
	size_t offset; /* of a double in the row */
};

static const struct column columns[] = {
	{ "GB/s, synced", "more is better", 310, offsetof(struct rs_bench_row, gb_per_second) },
	{ "GB/s with no loss", "more is better", 520,
	  offsetof(struct rs_bench_row, lossless_gb_per_second) },
	{ "CPU seconds per GB", "less is better", 730,
	  offsetof(struct rs_bench_row, cpu_seconds_per_gb) },
};

static const char style[] =
	"<style>text{font:13px system-ui,sans-serif;fill:#1b2029}"
	".page{fill:#fff}.note{fill:#5a6473}"
	".bar{fill:#9db4d6}.bar.best{fill:#2667c9}text.best{font-weight:bold}"
	"@media(prefers-color-scheme:dark){text{fill:#eef1f5}.page{fill:#191d26}.note{fill:#9da7b6}"
	".bar{fill:#4a5f82}.bar.best{fill:#5fa2ff}}</style>\n";

static double value_of(const struct rs_bench_row *row, const struct column *column)
{
	return row->measured ? *(const double *)((const char *)row + column->offset) : NAN;
}

static const char *class_of(const struct rs_bench *bench, size_t row)
{
	return &bench->rows[row] == bench->best ? "best" : "";
}

static void draw_label(const struct rs_bench *bench, size_t index, FILE *out)
{
	const struct rs_bench_row *row = &bench->rows[index];

	fprintf(out, "<text class=\"%s\" x=\"14\" y=\"%zu\">%s, %s", class_of(bench, index),
		TOP + index * ROW_HEIGHT + 14, bench_source_name(row->setup.source),
		rs_io_path_name(row->setup.io));
	if (row->measured)
		fprintf(out, ", %zu worker%s", row->flat_out.workers,
			row->flat_out.workers == 1 ? "" : "s");
	if (row->setup.compression_level)
		fprintf(out, ", zstd %d", row->setup.compression_level);
	fprintf(out, "%s</text>\n", row->measured ? "" : ": not measured");
}

static void draw_column(const struct rs_bench *bench, const struct column *column, FILE *out)
{
	double most = 0;

	for (size_t i = 0; i < bench->row_count; i++)
		most = fmax(most, value_of(&bench->rows[i], column));
	fprintf(out, "<text class=\"best\" x=\"%d\" y=\"26\">%s</text>\n", column->x,
		column->title);
	fprintf(out, "<text class=\"note\" x=\"%d\" y=\"44\">%s</text>\n", column->x, column->note);
	for (size_t i = 0; i < bench->row_count; i++) {
		const double value = value_of(&bench->rows[i], column);
		const double width = most > 0 ? BAR_WIDTH * value / most : 0;
		const size_t y = TOP + i * ROW_HEIGHT;

		if (!isfinite(value))
			continue;
		fprintf(out,
			"<rect class=\"bar %s\" x=\"%d\" y=\"%zu\" width=\"%.1f\" "
			"height=\"18\"/>\n",
			class_of(bench, i), column->x, y, width);
		fprintf(out, "<text x=\"%.1f\" y=\"%zu\">%.3f</text>\n", column->x + width + 6,
			y + 14, value);
	}
}

void bench_write_chart(const struct rs_bench *bench, FILE *out)
{
	const size_t height = TOP + bench->row_count * ROW_HEIGHT + 8;

	fprintf(out,
		"<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%d\" height=\"%zu\" "
		"viewBox=\"0 0 %d %zu\" role=\"img\">\n<title>ringspool bench</title>\n%s",
		WIDTH, height, WIDTH, height, style);
	fputs("<rect class=\"page\" width=\"100%\" height=\"100%\"/>\n"
	      "<text class=\"best\" x=\"14\" y=\"26\">ringspool bench</text>\n"
	      "<text class=\"note\" x=\"14\" y=\"44\">the recommended setup is in bold</text>\n",
	      out);
	for (size_t i = 0; i < bench->row_count; i++)
		draw_label(bench, i, out);
	for (size_t i = 0; i < RS_COUNT(columns); i++)
		draw_column(bench, &columns[i], out);
	fputs("</svg>\n", out);
}
