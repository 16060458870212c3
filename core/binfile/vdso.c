#include "core/binfile/vdso.h"

#include "core/base/files.h"
#include "core/binfile/build_id.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

struct rs_bytes rs_own_vdso(struct rs_build_id *id)
{
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (!header)
		return (struct rs_bytes){ 0 };
	/* Its section table comes last. */
	const struct rs_bytes image = { (const uint8_t *)header,
					header->e_shoff +
						(size_t)header->e_shnum * header->e_shentsize };
	RS_AUTO_CLOSE int fd = memfd_create("vdso", MFD_CLOEXEC);

	return fd < 0 || rs_write_all(fd, image.data, image.size) || rs_build_id_of_file(fd, id)
		       ? (struct rs_bytes){ 0 }
		       : image;
}
