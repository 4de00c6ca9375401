#include "client/cli/command.h"

int main(int argc, char **argv)
{
    const struct named_command *command = argc > 1 ? command_find(argv[1]) : NULL;
    if (!command || (command->yields_to_a_file && rank_accepts(argc, argv))) {
        return rank_main(argc, argv);
    }
    return command->run(argc - 1, argv + 1);
}
