/* A 32-bit x86 program that needs no C library. Its entry point is begin(). */
static volatile unsigned int sink;

__attribute__((noinline)) static void inner(void)
{
	for (unsigned int i = 0; i < 100000000; i++)
		sink += i;
}

__attribute__((noinline)) static void outer(void)
{
	inner();
	sink++;
}

void begin(void);

void begin(void)
{
	outer();
	__asm__ volatile("int $0x80" : : "a"(1), "b"(0)); /* exit(0) */
}
