#include "tests/bench/service/ceiling.h"

#include "client/cli/bench/client.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define WARM_UP_STEPS 3
#define LEAST_STEPS 9
#define MEASURING_NS 300000000

void ceiling_fail(const char *action, const char *cause)
{
    fprintf(stderr, "bench-ceiling: %s: %s\n", action, cause);
    exit(1);
}

double ceiling_median_us(void (*step)(void *context), void *context)
{
    for (int i = 0; i < WARM_UP_STEPS; i++) {
        step(context);
    }
    struct bench_histogram times = {0};
    int64_t start = bench_now_ns();
    for (int64_t before = start; times.count < LEAST_STEPS || before - start < MEASURING_NS;) {
        step(context);
        int64_t after = bench_now_ns();
        bench_histogram_add(&times, (uint64_t)(after - before));
        before = after;
    }
    return (double)bench_histogram_percentile(&times, 50) / 1e3;
}

struct transfer {
    int socket;
    char *bytes;
    size_t size;
};

static bool send_all(int socket, const char *bytes, size_t size)
{
    return send(socket, bytes, size, MSG_NOSIGNAL) == (ssize_t)size;
}

static bool receive_all(int socket, char *bytes, size_t size)
{
    return recv(socket, bytes, size, MSG_WAITALL) == (ssize_t)size;
}

static void round_trip(void *context)
{
    const struct transfer *transfer = context;
    if (!send_all(transfer->socket, transfer->bytes, transfer->size) ||
        !receive_all(transfer->socket, transfer->bytes, 1)) {
        ceiling_fail("transfer", strerror(errno));
    }
}

double ceiling_socket_us(size_t bytes)
{
    int ends[2];
    char *buffer = malloc(bytes);
    if (!buffer || socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0) {
        ceiling_fail("set-up", strerror(errno));
    }
    pid_t receiver = fork();
    if (receiver < 0) {
        ceiling_fail("fork", strerror(errno));
    }
    memset(buffer, 1, bytes);
    if (receiver == 0) {
        close(ends[0]);
        while (receive_all(ends[1], buffer, bytes) && send_all(ends[1], buffer, 1)) {
        }
        _exit(0);
    }
    close(ends[1]);
    double median = ceiling_median_us(round_trip, &(struct transfer){ends[0], buffer, bytes});
    close(ends[0]);
    waitpid(receiver, NULL, 0);
    free(buffer);
    return median;
}

static int64_t positive(const char *text)
{
    char *end;
    long long number = strtoll(text, &end, 10);
    if (*end || number < 1) {
        ceiling_fail(text, "must be a whole number, 1 or more");
    }
    return number;
}

static double measure(int argc, char **argv)
{
    if (argc == 3 && strcmp(argv[1], "socket") == 0) {
        return ceiling_socket_us((size_t)positive(argv[2]));
    }
#ifdef GPUTOPK_HAVE_CUDA
    if (argc == 3 && strcmp(argv[1], "pinned") == 0) {
        return ceiling_pinned_us((size_t)positive(argv[2]));
    }
    if (argc == 5 && strcmp(argv[1], "kernel") == 0) {
        return ceiling_kernel_us(positive(argv[2]), positive(argv[3]), positive(argv[4]));
    }
#endif
    ceiling_fail("usage", "socket BYTES, or in a build with CUDA: pinned BYTES, kernel ROWS N K");
}

int main(int argc, char **argv)
{
    printf("%.2f\n", measure(argc, argv));
    return 0;
}
