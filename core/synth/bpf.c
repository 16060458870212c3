/* Names for the loaded BPF programs. kallsyms lists them too, but takes 0.1 s to read. */
#include "core/format/task_records.h"
#include "core/synth/synth.h"

#include <endian.h>
#include <inttypes.h>
#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

/* The verifier allows no more in one program. */
#define MOST_FUNCTIONS 256

static int call_bpf(enum bpf_cmd command, union bpf_attr *request)
{
	return (int)syscall(SYS_bpf, command, request, sizeof(*request));
}

static void put_program(const struct rs_synth *synth, uint32_t id)
{
	const struct rs_sample_id where = rs_synth_where(synth, -1, 0);
	uint64_t addresses[MOST_FUNCTIONS] = { 0 }, tags[MOST_FUNCTIONS] = { 0 };
	uint32_t sizes[MOST_FUNCTIONS] = { 0 };
	struct bpf_prog_info info = { .nr_jited_ksyms = MOST_FUNCTIONS,
				      .jited_ksyms = (uintptr_t)addresses,
				      .nr_jited_func_lens = MOST_FUNCTIONS,
				      .jited_func_lens = (uintptr_t)sizes,
				      .nr_prog_tags = MOST_FUNCTIONS,
				      .prog_tags = (uintptr_t)tags };
	union bpf_attr request;

	/* The kernel wants every unused byte zero, which an initializer does not do for a union. */
	memset(&request, 0, sizeof(request));
	request.prog_id = id;
	RS_AUTO_CLOSE int fd = call_bpf(BPF_PROG_GET_FD_BY_ID, &request);

	request.info.bpf_fd = (uint32_t)fd;
	request.info.info_len = sizeof(info);
	request.info.info = (uintptr_t)&info;
	if (fd < 0 || call_bpf(BPF_OBJ_GET_INFO_BY_FD, &request))
		return;
	for (size_t i = 0; i < MOST_FUNCTIONS && addresses[i] && sizes[i]; i++) {
		char name[64];

		snprintf(name, sizeof(name), "bpf_prog_%016" PRIx64 "%s%s", be64toh(tags[i]),
			 *info.name ? "_" : "", info.name);
		rs_ksymbol_put(synth->out, synth->attr, &where,
			       &(struct rs_ksymbol_record){ .address = addresses[i],
							    .size = sizes[i],
							    .type = PERF_RECORD_KSYMBOL_TYPE_BPF,
							    .name = name });
	}
}

int rs_synth_bpf(const struct rs_synth *synth)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	for (; !call_bpf(BPF_PROG_GET_NEXT_ID, &request); request.start_id = request.next_id)
		put_program(synth, request.next_id);
	return rs_buffer_status(synth->out);
}
