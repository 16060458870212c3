/*
 * Samples whose call chain ends in a cookie are held until a later record brings their user part.
 * Records must come in time order. Those that return int give 0 or a negative errno.
 */
#ifndef RS_PROFILE_DEFERRED_H
#define RS_PROFILE_DEFERRED_H

#include "core/profile/aggregator.h"

int rs_deferred_hold(struct rs_aggregator *aggregator, const struct rs_record *record);
/* Takes an RS_RECORD_CALLCHAIN_DEFERRED, and counts the samples that its thread has held. */
int rs_deferred_join(struct rs_aggregator *aggregator, const struct rs_record *record);
/* Counts the samples that still wait for their user part. */
int rs_deferred_end(struct rs_aggregator *aggregator);
void rs_deferred_deinit(struct rs_map *deferred);

#endif
