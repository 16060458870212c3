#include "core/session/states.h"

static struct rs_actions stop_sampling(struct rs_states *states)
{
	states->state = RS_STATE_ENDING;
	return (struct rs_actions){ .stop_sampling = true };
}

/* An end that came during the start takes effect now. */
static struct rs_actions started(struct rs_states *states)
{
	rs_assert(states->state == RS_STATE_STARTING);
	states->state = RS_STATE_RECORDING;
	return states->end != RS_END_NOT_YET ? stop_sampling(states) : (struct rs_actions){ 0 };
}

/* The first reason stands, unless a failure follows it. */
static struct rs_actions end(struct rs_states *states, enum rs_end_reason reason)
{
	if (states->end == RS_END_NOT_YET || reason == RS_END_FAILURE)
		states->end = reason;
	return states->state == RS_STATE_RECORDING ? stop_sampling(states)
						   : (struct rs_actions){ 0 };
}

static struct rs_actions snapshot(struct rs_states *states, bool acknowledge)
{
	if (states->state > RS_STATE_CLOSING)
		return (struct rs_actions){ .acknowledgements = acknowledge };
	/* From FLUSHING on, everything is on its way to the disk anyway. */
	if (states->state >= RS_STATE_FLUSHING) {
		states->running_acknowledgements += acknowledge;
	} else {
		states->waiting_jobs |= RS_JOB_SET_ASIDE | RS_JOB_SNAPSHOT | RS_JOB_SWITCH;
		states->waiting_acknowledgements += acknowledge;
	}
	return (struct rs_actions){ 0 };
}

static struct rs_actions idle(struct rs_states *states)
{
	if (states->running_jobs ||
	    (states->state != RS_STATE_RECORDING && states->state != RS_STATE_ENDING))
		return (struct rs_actions){ 0 };
	states->running_jobs = states->waiting_jobs;
	/*
	 * A stop saves the rings and closes the segment itself, but sets nothing aside unless
	 * asked.
	 */
	if (states->state == RS_STATE_ENDING) {
		states->running_jobs = (states->waiting_jobs & RS_JOB_SET_ASIDE) | RS_JOB_STOP;
		states->state = RS_STATE_FLUSHING;
	}
	states->running_acknowledgements = states->waiting_acknowledgements;
	states->waiting_jobs = 0;
	states->waiting_acknowledgements = 0;
	return (struct rs_actions){ .jobs = states->running_jobs };
}

static size_t take_acknowledgements(struct rs_states *states)
{
	const size_t count = states->running_acknowledgements;

	states->running_acknowledgements = 0;
	return count;
}

static struct rs_actions jobs_done(struct rs_states *states)
{
	rs_assert(states->running_jobs);
	states->running_jobs = 0;
	if (states->state != RS_STATE_FLUSHING)
		return (struct rs_actions){ .acknowledgements = take_acknowledgements(states) };
	states->state = RS_STATE_CLOSING;
	return (struct rs_actions){ .close = true };
}

struct rs_actions rs_states_step(struct rs_states *states, struct rs_session_input input)
{
	switch (input.kind) {
	case RS_INPUT_STARTED:
		return started(states);
	case RS_INPUT_SNAPSHOT:
		return snapshot(states, input.acknowledge);
	case RS_INPUT_SWITCH_TIME:
		if (states->state == RS_STATE_RECORDING)
			states->waiting_jobs |= RS_JOB_SNAPSHOT | RS_JOB_SWITCH;
		break;
	case RS_INPUT_END:
		return end(states, input.reason);
	case RS_INPUT_IDLE:
		return idle(states);
	case RS_INPUT_JOBS_DONE:
		return jobs_done(states);
	case RS_INPUT_CLOSED:
		rs_assert(states->state == RS_STATE_CLOSING);
		states->state = RS_STATE_SHIPPING;
		return (struct rs_actions){ .acknowledgements = take_acknowledgements(states),
					    .ship = true };
	case RS_INPUT_SHIPPED:
		rs_assert(states->state == RS_STATE_SHIPPING);
		states->state = RS_STATE_DONE;
		break;
	}
	return (struct rs_actions){ 0 };
}
