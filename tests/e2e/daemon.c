#include "tests/e2e/daemon.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define MAX_ARGUMENTS 64
#define CANNOT_RUN 127
#define LOOPBACK "tcp:127.0.0.1:"

double clock_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

bool keep_waiting(double start)
{
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
    return clock_seconds() - start < PATIENCE_SECONDS;
}

/* The whole of a text file, or an empty string. */
static char *read_text(const char *path)
{
    struct stat status;
    size_t size = stat(path, &status) == 0 ? (size_t)status.st_size : 0;
    char *text = calloc(size + 1, 1);
    if (!text) {
        abort();
    }
    FILE *file = fopen(path, "re");
    if (file) {
        text[fread(text, 1, size, file)] = '\0';
        fclose(file);
    }
    return text;
}

static void find_log(const struct daemon *daemon, char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/log", daemon->folder);
}

char *daemon_log(const struct daemon *daemon)
{
    char path[PATH_MAX];
    find_log(daemon, path);
    return read_text(path);
}

static void find_program(char path[PATH_MAX])
{
    const char *chosen = getenv("GPUTOPK_DAEMON");
    if (chosen && *chosen) {
        snprintf(path, PATH_MAX, "%s", chosen);
        return;
    }
    char self[PATH_MAX] = "";
    const char *slash = readlink("/proc/self/exe", self, sizeof self - 1) > 0 ? strrchr(self, '/') : NULL;
    snprintf(path, PATH_MAX, "%.*sgpu-topkd", slash ? (int)(slash - self) + 1 : 0, self);
}

static pid_t spawn(const char *const *arguments, const char *log_path)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        int log = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
        dup2(log, STDOUT_FILENO);
        dup2(log, STDERR_FILENO);
        execv(arguments[0], (char *const *)arguments);
        perror(arguments[0]);
        _exit(CANNOT_RUN);
    }
    return pid;
}

static bool has_ended(struct daemon *daemon, int options)
{
    int status;
    if (daemon->pid && waitpid(daemon->pid, &status, options) == daemon->pid) {
        daemon->pid = 0;
        daemon->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    }
    return !daemon->pid;
}

bool daemon_await_log(struct daemon *daemon, const char *text)
{
    for (double start = clock_seconds();;) {
        bool is_final = has_ended(daemon, WNOHANG);
        char *log = daemon_log(daemon);
        bool is_found = strstr(log, text) != NULL;
        free(log);
        if (is_found || is_final || !keep_waiting(start)) {
            return is_found;
        }
    }
}

/* Copies the loopback address that follows `lead` in the log, if there is one. */
static void find_address(const char *log, const char *lead, char *address, size_t size)
{
    const char *found = strstr(log, lead);
    if (found) {
        snprintf(address, size, LOOPBACK "%lu", strtoul(found + strlen(lead), NULL, 10) & UINT16_MAX);
    }
}

static bool launch(struct daemon *daemon, const char *const *flags)
{
    char program[PATH_MAX];
    find_program(program);
    const char *any_port = LOOPBACK "0";
    const char *arguments[MAX_ARGUMENTS] = {program, "--listen", daemon->unix_address, "--listen", any_port};
    size_t count = 5;
    bool has_backend = false;
    for (; flags && *flags && count + 3 < MAX_ARGUMENTS; flags++) {
        has_backend |= strncmp(*flags, "--backend", strlen("--backend")) == 0;
        arguments[count++] = *flags;
    }
    if (!has_backend) {
        arguments[count++] = "--backend";
        arguments[count] = "cpu";
    }
    char log_path[PATH_MAX];
    find_log(daemon, log_path);
    pid_t pid = spawn(arguments, log_path);
    daemon->pid = pid > 0 ? pid : 0;
    return pid > 0;
}

static bool start_quietly(struct daemon *daemon, const char *const *flags)
{
    *daemon = (struct daemon){.status = CANNOT_RUN, .folder = "/tmp/gpu-topkd-test-XXXXXX"};
    if (!mkdtemp(daemon->folder)) {
        return false;
    }
    snprintf(daemon->unix_address, sizeof daemon->unix_address, "unix:%s/socket", daemon->folder);
    if (!launch(daemon, flags) || !daemon_await_log(daemon, " ready")) {
        return false;
    }
    char *log = daemon_log(daemon);
    find_address(log, "listening on " LOOPBACK, daemon->tcp_address, sizeof daemon->tcp_address);
    find_address(log, "metrics on " LOOPBACK, daemon->metrics_address, sizeof daemon->metrics_address);
    free(log);
    return true;
}

bool daemon_start(struct daemon *daemon, const char *const *flags)
{
    if (start_quietly(daemon, flags)) {
        return true;
    }
    daemon_stop(daemon);
    fprintf(stderr, "the daemon did not start\n");
    return false;
}

int daemon_wait(struct daemon *daemon)
{
    for (double start = clock_seconds(); !has_ended(daemon, WNOHANG);) {
        if (!keep_waiting(start)) {
            kill(daemon->pid, SIGKILL);
            has_ended(daemon, 0);
            break;
        }
    }
    return daemon->status;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

static int stop(struct daemon *daemon, bool is_quiet)
{
    if (daemon->pid) {
        kill(daemon->pid, SIGTERM);
    }
    if (daemon_wait(daemon) && !is_quiet) {
        char *log = daemon_log(daemon);
        fprintf(stderr, "the daemon ended with status %d; its log:\n%s", daemon->status, log);
        free(log);
    }
    nftw(daemon->folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    return daemon->status;
}

int daemon_stop(struct daemon *daemon)
{
    return stop(daemon, false);
}

bool daemon_finds_gpu(void)
{
    struct daemon daemon;
    bool has_started = start_quietly(&daemon, FLAGS("--backend", "gpu"));
    stop(&daemon, true);
    return has_started;
}

int daemon_descriptor_count(const struct daemon *daemon)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/fd", daemon->pid);
    DIR *folder = opendir(path);
    if (!folder) {
        return -1;
    }
    int count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));) {
        count += entry->d_name[0] != '.';
    }
    closedir(folder);
    return count;
}

int64_t daemon_memory(const struct daemon *daemon, const char *name)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "/proc/%d/status", daemon->pid);
    FILE *status = fopen(path, "re");
    if (!status) {
        return -1;
    }
    int64_t bytes = -1;
    for (char line[256]; fgets(line, sizeof line, status);) {
        if (strncmp(line, name, strlen(name)) == 0) {
            bytes = strtoll(line + strlen(name) + 1, NULL, 10) * 1024;
        }
    }
    fclose(status);
    return bytes;
}

/* Such a sanitizer reserves tens of terabytes of addresses for its shadow memory. */
bool daemon_is_sanitized(const struct daemon *daemon)
{
    return daemon_memory(daemon, "VmSize") > INT64_C(1) << 43;
}
