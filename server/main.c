#include "server/commands.h"
#include "server/daemon.h"

#include <fenv.h>
#include <signal.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
    signal(SIGXFSZ, SIG_IGN); /* a limit on the size of files then fails a write, as a full disk does */
    fesetenv(FE_DFL_ENV);     /* a library built with -ffast-math may have set subnormals to be flushed */
    if (argc > 1 && commands_have(argv[1])) {
        return commands_run(argc - 1, argv + 1);
    }
    struct options options;
    struct failure failure;
    if (options_parse(argc, argv, &options, &failure) != GPUTOPK_OK) {
        fprintf(stderr, "gpu-topkd: %s\nTry 'gpu-topkd --help'.\n", failure.text);
        return EXIT_USAGE;
    }
    if (options.help) {
        options_print_help(stdout);
        return EXIT_SUCCESS;
    }
    if (options.version) {
        puts("gpu-topkd " GPUTOPK_VERSION);
        return EXIT_SUCCESS;
    }
    return daemon_run(&options);
}
