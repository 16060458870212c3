/*
 * reloads LIBRARY...: in a child process, loads each library in turn, runs its main() with the
 * argument 10, and unloads it. Each library thus takes over the addresses of the one before.
 */
#include <dlfcn.h>
#include <stddef.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	char milliseconds[] = "10";
	const pid_t child = fork();
	int status;

	if (child)
		return child < 0 || waitpid(child, &status, 0) < 0 || status;
	for (int i = 1; i < argc; i++) {
		void *library = dlopen(argv[i], RTLD_NOW);
		int (*run)(int, char **) = NULL;

		if (library)
			*(void **)&run = dlsym(library, "main");
		if (!run || run(2, (char *[]){ argv[i], milliseconds, NULL }) || dlclose(library))
			return 1;
	}
	return 0;
}
