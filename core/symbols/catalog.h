/* The binaries of one recording, each once. Add only while no other thread uses any of them. */
#ifndef RS_SYMBOLS_CATALOG_H
#define RS_SYMBOLS_CATALOG_H

#include "core/format/features.h"
#include "core/symbols/binary.h"

struct rs_catalog;

/* NULL when out of memory. */
struct rs_catalog *rs_catalog_create(const struct rs_header *header,
				     const struct rs_search *search);
void rs_catalog_destroy(struct rs_catalog *catalog);

/* For a series: binaries that have not been read yet are looked for in this recording's symbols. */
int rs_catalog_look_in(struct rs_catalog *catalog, const char *recording);
/*
 * The same for the next recording of a series, with what its header says. Both give 0 or -ENOMEM.
 */
int rs_catalog_move_on(struct rs_catalog *catalog, const struct rs_header *header,
		       const char *recording);

/* A hint that kernel code will be named: its symbols are then read in the background. */
void rs_catalog_expect_kernel(struct rs_catalog *catalog);

/* Tells of a build id that a pipe carries as a record. Gives 0 or -ENOMEM. */
int rs_catalog_note_build_id(struct rs_catalog *catalog, const struct rs_build_id_entry *entry);

/* Both find or add the binary. NULL when out of memory. */
const struct rs_binary *rs_catalog_add_mapping(struct rs_catalog *catalog,
					       const struct rs_mmap_record *mapping);
const struct rs_binary *rs_catalog_add_ksymbol(struct rs_catalog *catalog, const char *name);

size_t rs_catalog_count(const struct rs_catalog *catalog);
const struct rs_binary *rs_catalog_binary(const struct rs_catalog *catalog, size_t index);

/* What holds an address that is in no mapping. Offsets in it are addresses. */
const struct rs_binary *rs_catalog_unmapped(const struct rs_catalog *catalog, bool in_kernel);

/* NULL if we cannot unwind the recording's stack dumps. */
const struct rs_architecture *rs_catalog_architecture(const struct rs_catalog *catalog);
/* Whether that is so, and the recording has some. */
bool rs_catalog_has_foreign_dumps(const struct rs_catalog *catalog);

#endif
