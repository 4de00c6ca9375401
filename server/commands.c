#include "server/commands.h"

#include "proto/flags.h"
#include "proto/text.h"
#include "server/store/disk_backup.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

struct arguments {
    const char *data_dir;
    const char *operands[2];
};

static const struct flag flags[] = {
    {"data-dir", "DIR", "the daemon's folder of collections", flag_text,
     .member = MEMBER(struct arguments, data_dir)},
    {0},
};

static const struct flag_group groups[] = {{"Options", flags, 0}, {0}};

static const struct command backup_command = {
    "gpu-topkd backup",
    "Usage: gpu-topkd backup --data-dir DIR NAME FILE\n"
    "Copy one version of the collection NAME to the new file FILE, checking every\n"
    "row. The daemon may go on serving and writing meanwhile.\n",
    groups,
    "\nRun it as the daemon's user or as root. Put -- before a NAME that begins with -.\n",
    .is_strict = true,
    .more_operands = 1,
};

static const struct command restore_command = {
    "gpu-topkd restore",
    "Usage: gpu-topkd restore --data-dir DIR FILE [NAME]\n"
    "Check the backup FILE and add it to the folder, as NAME or under its own name. A\n"
    "daemon that is running is told to load it. No collection is ever replaced.\n",
    groups,
    "\nRun it as the daemon's user or as root. Put -- before a NAME that begins with -.\n",
    .is_strict = true,
    .more_operands = 1,
};

bool commands_have(const char *word)
{
    return strcmp(word, "backup") == 0 || strcmp(word, "restore") == 0;
}

static void print_summary(const char *done, const struct disk_summary *summary)
{
    printf("%s %s: version %" PRIu64 ", with %" PRId64 " vector%s\n", done, summary->settings.name.text,
           summary->version, summary->count, summary->count == 1 ? "" : "s");
}

static bool back_up(const char *folder, const struct collection_name *name, const char *path,
                    struct failure *failure)
{
    struct disk_summary summary;
    if (disk_back_up(folder, name, path, &summary, failure) != GPUTOPK_OK) {
        return false;
    }
    print_summary("backed up", &summary);
    return true;
}

static bool restore(const char *folder, const struct collection_name *name, const char *path,
                    struct failure *failure)
{
    struct disk_summary summary;
    pid_t daemon = 0;
    if (disk_restore(folder, name, path, &summary, &daemon, failure) != GPUTOPK_OK) {
        return false;
    }
    print_summary("restored", &summary);
    if (daemon == 0) {
        puts("the daemon will load it when it starts");
    } else if (daemon > 0 && kill(daemon, SIGHUP) == 0) {
        printf("told the daemon, process %d, to load it\n", (int)daemon);
    } else {
        puts("the daemon cannot be signalled from here: send it SIGHUP to load it");
    }
    return true;
}

static bool check(const struct arguments *arguments, bool is_backup, struct collection_name *name,
                  struct failure *failure)
{
    const char *text = arguments->operands[is_backup ? 0 : 1];
    const char *file = arguments->operands[is_backup ? 1 : 0];
    if (!arguments->data_dir) {
        return REFUSE(failure, "--data-dir is required");
    }
    if (!file) {
        return REFUSE(failure, "%s", is_backup ? "NAME and FILE are required" : "FILE is required");
    }
    if (strcmp(file, "-") == 0) {
        return REFUSE(failure, "FILE must be a file's name; - does not stand for a pipe here");
    }
    return !text || collection_name_set(name, text, strlen(text)) ||
           REFUSE(failure, "NAME must be 1 to 64 of A-Z, a-z, 0-9, _ and -, got %s",
                  text_quote(text, strlen(text)).text);
}

int commands_run(int argc, char *const *argv)
{
    bool is_backup = strcmp(argv[0], "backup") == 0;
    const struct command *command = is_backup ? &backup_command : &restore_command;
    struct arguments arguments = {0};
    struct collection_name name;
    struct failure failure;
    enum flags_outcome outcome = flags_parse(command, argc, argv, &arguments, arguments.operands, &failure);
    if (outcome == FLAGS_HELP) {
        flags_print_help(command, stdout);
    } else if (outcome == FLAGS_VERSION) {
        puts("gpu-topkd " GPUTOPK_VERSION);
    } else if (outcome == FLAGS_WRONG || !check(&arguments, is_backup, &name, &failure)) {
        fprintf(stderr, "%s: %s\nTry '%s --help'.\n", command->name, failure.text, command->name);
        return EXIT_USAGE;
    } else if (is_backup ? !back_up(arguments.data_dir, &name, arguments.operands[1], &failure)
                         : !restore(arguments.data_dir, arguments.operands[1] ? &name : NULL,
                                    arguments.operands[0], &failure)) {
        fprintf(stderr, "%s: %s\n", command->name, failure.text);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
