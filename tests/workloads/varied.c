/*
 * varied MILLISECONDS: uses that much CPU time in stacks that are chosen at random from 256
 * functions, 8 to 39 frames deep, so that hardly any two samples have the same one.
 */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

typedef void step(unsigned int depth);

static step *const steps[256];
static uint64_t state = 1;
static unsigned int deepest;
static volatile uint64_t sink;

static inline __attribute__((always_inline)) unsigned int next_random(void)
{
	state = state * 6364136223846793005U + 1442695040888963407U;
	return (unsigned int)(state >> 40);
}

/* Near the root there are few ways to go, as in a real program. */
#define DEFINE(name)                                                                               \
	__attribute__((noinline)) static void name(unsigned int depth)                             \
	{                                                                                          \
		if (depth < deepest)                                                               \
			steps[(depth * 37 + next_random() % (2 + depth / 2)) % 256](depth + 1);    \
		else                                                                               \
			for (int i = 0; i < 2000; i++)                                             \
				sink += __COUNTER__;                                               \
	}
#define NAME(name) name,
#define FOUR(apply, name) apply(name##a) apply(name##b) apply(name##c) apply(name##d)
#define SIXTEEN(apply, name)                                                                       \
	FOUR(apply, name##a) FOUR(apply, name##b) FOUR(apply, name##c) FOUR(apply, name##d)
#define SIXTY_FOUR(apply, name)                                                                    \
	SIXTEEN(apply, name##a)                                                                    \
	SIXTEEN(apply, name##b) SIXTEEN(apply, name##c) SIXTEEN(apply, name##d)
#define ALL(apply)                                                                                 \
	SIXTY_FOUR(apply, parse_)                                                                  \
	SIXTY_FOUR(apply, plan_) SIXTY_FOUR(apply, fetch_) SIXTY_FOUR(apply, render_)

ALL(DEFINE)

static step *const steps[256] = { ALL(NAME) };

int main(int argc, char **argv)
{
	const long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;

	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		for (int i = 0; i < 1000; i++) {
			deepest = 8 + next_random() % 32;
			steps[0](0);
		}
	return 0;
}
