/* spin [MILLISECONDS]: uses that much CPU time, in spin_hot and, a third as long, in spin_warm. */
#include <stdint.h>
#include <stdlib.h>
#include <time.h>

static volatile uint64_t sink;

__attribute__((noinline)) static void spin_hot(void)
{
	for (uint64_t i = 0; i < 300000; i++)
		sink += i;
}

__attribute__((noinline)) static void spin_warm(void)
{
	for (uint64_t i = 0; i < 100000; i++)
		sink ^= i;
}

__attribute__((noinline)) static void spin_outer(void)
{
	spin_hot();
	spin_warm();
}

int main(int argc, char **argv)
{
	const long milliseconds = argc > 1 ? strtol(argv[1], NULL, 10) : 200;

	/* For tests of what stack dumps reveal. */
	volatile char secret[] = "open-sesame";

	/* Under emulation the loader alone may take longer than was asked for. */
	const clock_t start = clock();

	while (secret[0] && clock() - start < milliseconds * (CLOCKS_PER_SEC / 1000))
		spin_outer();
	return 0;
}
