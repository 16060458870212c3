#include "core/session/toggle.h"

#define FIRST_DELAY (4 * RS_MILLISECOND)
#define LAST_DELAY RS_SECOND
#define DELAY_FACTOR 6

static void repeat_after(struct rs_toggle *toggle, uint64_t delay)
{
	toggle->delay = delay;
	if (toggle->source->ops->repeat && delay <= LAST_DELAY)
		rs_loop_set_timer(toggle->timer, rs_now(CLOCK_MONOTONIC) + delay, 0);
}

static void repeat(void *context)
{
	struct rs_toggle *toggle = context;

	pthread_mutex_lock(&toggle->lock);
	if (!toggle->retired && !toggle->source->ops->repeat(toggle->source))
		repeat_after(toggle, toggle->delay * DELAY_FACTOR);
	pthread_mutex_unlock(&toggle->lock);
}

static void note_time(struct rs_source *source, bool on)
{
	if (on && !source->enabled_time)
		source->enabled_time = rs_now(CLOCK_REALTIME);
	if (on || !source->disabled_time)
		source->disabled_time = on ? 0 : rs_now(CLOCK_REALTIME);
}

int rs_toggle_init(struct rs_toggle *toggle, struct rs_source *source, struct rs_loop *loop)
{
	toggle->source = source;
	toggle->timer = rs_loop_add_timer(loop, 0, 0, repeat, toggle);
	return toggle->timer < 0 ? toggle->timer : 0;
}

int rs_toggle_start(struct rs_toggle *toggle, bool by_exec)
{
	toggle->ever_on = true;
	if (by_exec)
		note_time(toggle->source, true);
	return by_exec ? 0 : rs_toggle_set(toggle, NULL, true);
}

int rs_toggle_set(struct rs_toggle *toggle, const char *name, bool on)
{
	int result = 0;

	pthread_mutex_lock(&toggle->lock);
	if (!toggle->retired && !(result = toggle->source->ops->enable(toggle->source, name, on))) {
		if (on)
			toggle->ever_on = true;
		if (on || !name)
			note_time(toggle->source, on);
		repeat_after(toggle, FIRST_DELAY);
	}
	pthread_mutex_unlock(&toggle->lock);
	return result;
}

void rs_toggle_retire(struct rs_toggle *toggle)
{
	pthread_mutex_lock(&toggle->lock);
	toggle->retired = true;
	note_time(toggle->source, false);
	toggle->source->ops->enable(toggle->source, NULL, false);
	toggle->source->ops->track(toggle->source, false);
	pthread_mutex_unlock(&toggle->lock);
}
