/* The load generator's figures are only worth as much as its check and its histogram. */
#include "client/cli/bench/topk.h"
#include "tests/client/check.h"
#include "tests/client/mock.h"
#include "tests/support/element.h"
#include "tests/support/oracle.h"
#include "tests/support/rng.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS = 2, N = 2000, K = 20 };

struct answer {
    int64_t indices[ROWS * K];
    int64_t values[ROWS * K];
    int64_t counts[ROWS];
};

static bool verifies(const struct bench_shape *shape, const void *data, const struct answer *answer)
{
    const gputopk_result result = {
        ROWS, K, answer->indices, answer->values, NULL, answer->counts, .dtype = shape->dtype};
    return bench_data_verify(shape, data, &result);
}

/* The oracle's answer, after `change` has made the job a slightly different one. */
static struct answer answer_of(gputopk_job change, uint32_t dtype, const void *data)
{
    struct answer answer = {0};
    gputopk_job job = change;
    job.data = data;
    job.dtype = dtype;
    job.rows = ROWS;
    job.n = N;
    job.k = K;
    job.indices = answer.indices;
    job.values = answer.values;
    job.counts = answer.counts;
    oracle_select(&job);
    return answer;
}

Test(bench, the_check_accepts_the_right_answer_and_no_other)
{
    for (uint32_t dtype = GPUTOPK_FLOAT16; dtype <= GPUTOPK_UINT64; dtype++) {
        const struct bench_shape shape = {dtype, ROWS, N, K};
        size_t size = gputopk_dtype_size(dtype);
        int64_t data[ROWS * N];
        bench_data_fill(data, (size_t)ROWS * N, dtype, dtype);
        for (int64_t i = 0; i < ROWS * N && element_is_float(dtype); i++) {
            cr_assert(fabsl(element_value(element_load(data, i, size), dtype)) <= 3);
        }
        const struct answer right = answer_of((gputopk_job){0}, dtype, data);
        cr_assert(verifies(&shape, data, &right), "dtype %u", dtype);

        uint32_t without_the_last[(N + 31) / 32];
        memset(without_the_last, 0xff, sizeof without_the_last);
        int64_t last = right.indices[ROWS * K - 1];
        without_the_last[last / 32] ^= 1U << last % 32;
        struct answer wrong[] = {
            answer_of((gputopk_job){.mask = without_the_last}, dtype, data),
            answer_of((gputopk_job){.ordering = GPUTOPK_BY_INDEX}, dtype, data),
            right,
            right,
            right,
            right,
        };
        wrong[2].indices[3] = N;
        wrong[3].values[0] ^= 1;
        wrong[4].counts[1]--;
        wrong[5].indices[1] = right.indices[0];
        element_store(wrong[5].values, 1, size, element_load(right.values, 0, size));
        for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
            cr_assert(!verifies(&shape, data, &wrong[i]), "dtype %u, fault %zu", dtype, i);
        }
    }
}

static int rising(const void *a, const void *b)
{
    return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

Test(bench, percentiles_are_those_of_a_sort)
{
    static struct bench_histogram halves[2];
    cr_assert(bench_histogram_percentile(&halves[0], 50) == 0);
    uint64_t values[1000];
    struct rng rng = {1};
    for (size_t i = 0; i < 1000; i++) {
        values[i] = i == 0 ? UINT64_MAX : rng_next(&rng) >> rng_between(&rng, 0, 63);
        bench_histogram_add(&halves[i % 2], values[i]);
    }
    bench_histogram_merge(&halves[1], &halves[0]);
    qsort(values, 1000, sizeof values[0], rising);
    for (unsigned percent = 1; percent <= 100; percent++) {
        double exact = (double)values[percent * 10 - 1];
        cr_assert(fabs((double)bench_histogram_percentile(&halves[1], percent) - exact) <= 0.004 * exact);
    }
}

static int right_answers;

/* Every row has one element, so the answer is that element. */
static void go_wrong(struct mock *mock)
{
    for (int i = 0; i <= right_answers; i++) {
        mock_expect(mock, "topk", NULL);
        uint8_t element = (uint8_t)object_find(mock->params, "data").via.bin.ptr[0];
        char reply[256];
        snprintf(reply, sizeof reply, MOCK_RESULT ", indices: <0000000000000000>, values: <%02x>",
                 element ^ (i == right_answers));
        mock_reply(mock, reply);
    }
}

Test(bench, one_wrong_reply_fails_the_run)
{
    for (right_answers = 0; right_answers <= 40; right_answers += 40) {
        struct mock peer;
        mock_start(&peer, go_wrong);
        gputopk_client *client = connect_to(peer.address, (gputopk_config){0});
        const struct bench_setup setup = {&client,
                                          &bench_topk_method,
                                          &(struct bench_shape){GPUTOPK_UINT8, 1, 1, 1},
                                          .bytes = 1,
                                          .clients = 1,
                                          .depth = 1,
                                          .duration_ms = 60000};
        static struct bench_tally tally;
        struct failure failure;
        cr_assert(bench_load_run(&setup, NULL, &tally, &failure) == GPUTOPK_INTERNAL);
        cr_assert(strstr(failure.text, "wrong answer"));
        gputopk_close(client);
        mock_stop(&peer);
    }
}
