/*
 * jit-map LINES: writes a JIT map of that many lines, then maps code until the file `stop` exists.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	const long lines = argc > 1 ? strtol(argv[1], NULL, 10) : 1;
	char path[64];

	snprintf(path, sizeof(path), "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	if (!map)
		return 1;
	for (long i = 0; i < lines; i++)
		fprintf(map, "%lx 10 function_%ld_end\n", 16 * (unsigned long)i, i);
	fclose(map);
	while (access("stop", F_OK) != 0) {
		if (mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) ==
		    MAP_FAILED)
			break;
		usleep(10000);
	}
	return unlink(path) != 0;
}
