/* A worker that has to queue behind the workload for its CPU loses samples. */
#ifndef RS_CAPTURE_PRIORITY_H
#define RS_CAPTURE_PRIORITY_H

/*
 * Has the calling thread run as soon after a wake-up as it is allowed to. Only a real-time
 * priority, if one is given, can fail, with a negative errno.
 */
int rs_raise_priority(int realtime_priority);

#endif
