/* What a thread has counted, and how that is moved to the profile. Ints are 0 or a negative errno.
 */
#ifndef RS_PROFILE_COUNTS_H
#define RS_PROFILE_COUNTS_H

#include "core/profile/profile.h"

/* A thread hands its items over at this many, so that threads do not multiply the memory. */
#define RS_MOST_OWN_ITEMS (12 * 1024)

/* Needs rs_profile_counts_deinit() even if it fails. */
int rs_profile_counts_init(struct rs_profile_counts *counts, const struct rs_profile *profile);
void rs_profile_counts_deinit(struct rs_profile_counts *counts);

/* Moves the rows, the tree and the listed samples. One thread may call it at a time. */
int rs_profile_take_items(struct rs_profile *profile, struct rs_profile_counts *own);
/* The same, and adds every total of `own` to the profile's. */
int rs_profile_take_all(struct rs_profile *profile, struct rs_profile_counts *own);

/* Finds or adds a row. NULL when out of memory. */
static inline struct rs_row *rs_row_get(struct rs_keyed *rows, const struct rs_row_key *key)
{
	return rs_keyed_get(rows, key, sizeof(*key), sizeof(struct rs_row));
}

#endif
