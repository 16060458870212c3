/* Fills in the header features that describe the machine and the command line. */
#ifndef RS_TOPOLOGY_MACHINE_H
#define RS_TOPOLOGY_MACHINE_H

#include "core/format/header.h"

/*
 * Sets the features for the host, its CPUs, memory and topology, our version, and the command line
 * (NULL-terminated, or NULL). Gives 0 or -ENOMEM.
 */
int rs_machine_describe(struct rs_header *header, char *const *command_line);

struct rs_cpumask;

/* The part of that which tells of caches, memory blocks and PMUs. */
void rs_hardware_describe(struct rs_header *header, const struct rs_cpumask *online);

#endif
