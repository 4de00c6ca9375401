/* The commands of gpu-topk. Each takes the arguments from its own name on, and returns the exit status. */
#ifndef CLI_COMMANDS_H
#define CLI_COMMANDS_H

int rank_main(int argc, char **argv);
int info_main(int argc, char **argv);
int stats_main(int argc, char **argv);

#endif
