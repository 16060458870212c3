/*
 * The kernel gives the vdso no build id, and perf needs one to look in --buildid-dir. Every 64-bit
 * task has the same vdso as we do, so its mapping is given ours.
 */
#include "core/binfile/vdso.h"

#include "core/format/task_records.h"
#include "core/synth/synth.h"

static bool maps_our_vdso(const void *record, struct rs_mmap_record *mapping)
{
	return rs_record_header(record).type == PERF_RECORD_MMAP2 &&
	       !rs_mmap_parse(record, mapping) && !strcmp(mapping->path, RS_VDSO_PATH) &&
	       mapping->start > UINT32_MAX;
}

int rs_synth_identify_vdso(const struct rs_synth *synth, const struct rs_build_id *id,
			   struct rs_bytes records)
{
	for (size_t at = 0; at < records.size; at += rs_record_header(records.data + at).size) {
		const uint8_t *record = records.data + at;
		struct rs_mmap_record mapping;
		struct rs_sample_id where;

		if (synth->attr->build_id && maps_our_vdso(record, &mapping) &&
		    !rs_sample_id_parse(synth->attr, record, &where)) {
			mapping.build_id = *id;
			rs_mmap2_put(synth->out, synth->attr, &where, &mapping);
		} else {
			rs_buffer_put(synth->out, record, rs_record_header(record).size);
		}
	}
	return rs_buffer_status(synth->out);
}
