/* What the program does in place of serving: `gpu-topkd backup` and `gpu-topkd restore`. */
#ifndef SERVER_COMMANDS_H
#define SERVER_COMMANDS_H

#include <stdbool.h>

enum { EXIT_USAGE = 2 };

bool commands_have(const char *word);

/* argv[0] is such a word. Returns the exit status. */
int commands_run(int argc, char *const *argv);

#endif
