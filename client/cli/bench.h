/* gpu-topk bench: a load generator that verifies every reply. */
#ifndef CLIENT_CLI_BENCH_H
#define CLIENT_CLI_BENCH_H

/* argv[0] is "bench". Returns the exit status: 0, 1 after a failure or a wrong reply, 2 for bad usage. */
int bench_main(int argc, char **argv);

#endif
