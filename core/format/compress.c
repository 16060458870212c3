#include "core/format/compress.h"

#include "core/format/features.h"

#include <zstd.h>
#include <zstd_errors.h>

/* Three zero bytes are an empty raw block, which may stand between any two blocks of a frame. */
#define EMPTY_BLOCK_SIZE 3
/* Seven empty blocks align any size, and one more block ends a frame. */
#define TAIL_MAX (8 * EMPTY_BLOCK_SIZE)
#define PAYLOAD_MAX 65520
/* Above this level zstd's window grows to 128 MiB, which a reader would need for each stream. */
#define LAST_MODEST_LEVEL 19
#define MODEST_WINDOW_LOG 23

_Static_assert(ZSTD_COMPRESSBOUND(RS_COMPRESS_INPUT_MAX) + TAIL_MAX <= PAYLOAD_MAX,
	       "incompressible input must fit a record");

struct rs_compressor {
	ZSTD_CCtx *context;
};

struct rs_compressor *rs_compressor_create(int level)
{
	struct rs_compressor *compressor = malloc(sizeof(*compressor));

	if (!compressor)
		return NULL;
	compressor->context = ZSTD_createCCtx();
	if (!compressor->context) {
		free(compressor);
		return NULL;
	}
	ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_compressionLevel, level);
	if (level > LAST_MODEST_LEVEL)
		ZSTD_CCtx_setParameter(compressor->context, ZSTD_c_windowLog, MODEST_WINDOW_LOG);
	return compressor;
}

void rs_compressor_destroy(struct rs_compressor *compressor)
{
	if (compressor)
		ZSTD_freeCCtx(compressor->context);
	free(compressor);
}

void rs_compressor_reset(struct rs_compressor *compressor)
{
	ZSTD_CCtx_reset(compressor->context, ZSTD_reset_session_only);
}

static int compress_all(struct rs_compressor *compressor, ZSTD_outBuffer *out, ZSTD_inBuffer *in,
			ZSTD_EndDirective directive)
{
	const size_t left = ZSTD_compressStream2(compressor->context, out, in, directive);

	if (!left)
		return 0;
	return ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation ? -ENOMEM : -EMSGSIZE;
}

ssize_t rs_compress_record(struct rs_compressor *compressor, const void *input, size_t size,
			   bool end_frame, void *to)
{
	struct perf_event_header header = { .type = RS_RECORD_COMPRESSED };
	uint8_t ending[TAIL_MAX];
	ZSTD_inBuffer in = { .src = input, .size = size };
	ZSTD_outBuffer out = { .dst = (uint8_t *)to + sizeof(header),
			       .size = PAYLOAD_MAX - TAIL_MAX };
	ZSTD_outBuffer end = { .dst = ending, .size = sizeof(ending) };

	if (!size || size > RS_COMPRESS_INPUT_MAX)
		return -EINVAL;
	/* The frame's last block is made apart from the data, so that padding can go before it. */
	int result = compress_all(compressor, &out, &in, ZSTD_e_flush);

	if (!result && end_frame)
		result = compress_all(compressor, &end, &in, ZSTD_e_end);
	if (result)
		return result;
	for (; (out.pos + end.pos) % 8; out.pos += EMPTY_BLOCK_SIZE)
		memset((uint8_t *)out.dst + out.pos, 0, EMPTY_BLOCK_SIZE);
	memcpy((uint8_t *)out.dst + out.pos, ending, end.pos);
	header.size = (uint16_t)(sizeof(header) + out.pos + end.pos);
	memcpy(to, &header, sizeof(header));
	return header.size;
}

int rs_compress_records(struct rs_compressor *compressor, const void *records, size_t size,
			bool end_frame, struct rs_buffer *out)
{
	for (size_t done = 0, piece; done < size; done += piece) {
		void *to = rs_buffer_grow(out, RS_RECORD_MAX);

		if (!to)
			return -ENOMEM;
		piece = rs_min(size - done, RS_COMPRESS_INPUT_MAX);
		const ssize_t made =
			rs_compress_record(compressor, (const uint8_t *)records + done, piece,
					   end_frame && done + piece == size, to);

		if (made < 0)
			return (int)made;
		out->size -= RS_RECORD_MAX - (size_t)made;
	}
	return 0;
}

static struct rs_compression describe(int level, uint32_t ratio)
{
	return (struct rs_compression){
		.type = RS_COMPRESSION_ZSTD,
		.level = level,
		.ratio = ratio,
		.expanded_max = (uint32_t)rs_round_up(RS_COMPRESS_INPUT_MAX, 4096),
	};
}

void rs_compression_set_feature(struct rs_header *header, int level, uint32_t ratio)
{
	const struct rs_compression compression = describe(level, ratio);

	rs_feature_set_compression(header, &compression);
}

void rs_compression_put_feature_record(struct rs_buffer *out, int level)
{
	const struct rs_compression compression = describe(level, 1);
	const size_t start = rs_record_begin(out, RS_RECORD_FEATURE, 0);

	rs_buffer_put_u64(out, RS_FEATURE_COMPRESSED);
	rs_buffer_put(out, &compression, sizeof(compression));
	rs_record_end(out, start);
}
