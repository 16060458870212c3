/* The session's state machine, against a model of all around it that acts in any order. */
#include "core/session/states.h"
#include "tests/support/harness.h"

struct model {
	struct rs_states states;
	bool started, sampling, closing, closed, shipping;
	unsigned int jobs; /* that the I/O thread is at; a stall is a long time until it is done */
	size_t stops, asked, acknowledged;
	size_t covered,
		written; /* requests made before the running jobs began, and before those done */
	enum rs_end_reason end;
};

static void carry_out(struct model *model, struct rs_actions actions)
{
	if (actions.stop_sampling) {
		cr_assert(model->sampling);
		model->sampling = false;
	}
	if (actions.jobs) {
		cr_assert(model->started && !model->jobs && !model->stops);
		cr_assert(!(actions.jobs & RS_JOB_STOP) || !model->sampling);
		model->stops += !!(actions.jobs & RS_JOB_STOP);
		model->jobs = actions.jobs;
		model->covered = model->asked;
	}
	if (actions.close) {
		cr_assert(model->stops == 1 && !model->jobs && !model->closing && !model->closed);
		model->closing = true;
	}
	model->shipping |= actions.ship;
	model->acknowledged += actions.acknowledgements;
	cr_assert(!model->shipping || model->closed);
	cr_assert_leq(model->acknowledged, model->closed ? model->asked : model->written);
	/* An end takes effect at once, whatever the disk is doing. */
	cr_assert(!model->end || !model->sampling);
}

/* False if this cannot happen now. */
static bool let_happen(struct model *model, const struct rs_session_input *input)
{
	switch (input->kind) {
	case RS_INPUT_STARTED:
		return !model->started && (model->started = model->sampling = true);
	case RS_INPUT_SNAPSHOT:
		model->asked += input->acknowledge;
		return true;
	case RS_INPUT_END:
		if (!model->end || input->reason == RS_END_FAILURE)
			model->end = input->reason;
		return true;
	case RS_INPUT_JOBS_DONE:
		if (!model->jobs)
			return false;
		model->written = model->stops ? model->written : model->covered;
		model->jobs = 0;
		return true;
	case RS_INPUT_CLOSED:
		return model->closing && !model->closed && (model->closed = true);
	case RS_INPUT_SHIPPED:
		return model->shipping;
	case RS_INPUT_SWITCH_TIME:
	case RS_INPUT_IDLE:
		break;
	}
	return true;
}

Test(states, any_order_of_stalls_errors_and_commands_ends_once_and_answers_everything)
{
	for (uint64_t seed = 1; seed <= 300; seed++) {
		struct model model = { 0 };
		uint64_t random = seed;

		for (size_t step = 0; model.states.state != RS_STATE_DONE; step++) {
			const struct rs_session_input input = {
				.kind = seeded_next(&random) % (RS_INPUT_SHIPPED + 1),
				.reason = 1 + seeded_next(&random) % RS_END_FAILURE,
				.acknowledge = seeded_next(&random) % 2,
			};

			if (step > 5000)
				cr_assert_fail("seed %lu never ends", seed);
			if ((input.kind != RS_INPUT_END || step >= seed % 50) &&
			    let_happen(&model, &input))
				carry_out(&model, rs_states_step(&model.states, input));
		}
		cr_assert_eq(model.acknowledged, model.asked, "seed %lu", seed);
		cr_assert_eq(model.states.end, model.end, "seed %lu", seed);
	}
}
