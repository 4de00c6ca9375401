/* The fixed arithmetic is close to the true values, and never changes. */
#include "kernels/common/weight.h"
#include "kernels/sample/philox.h"
#include "tests/support/arithmetic.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>
#include <gputopk/kernels.h>

static uint64_t weight_at(float logit, float top, float temperature)
{
    const struct weigher weigher = weigher_of(top, temperature);
    return weight_of(&weigher, logit);
}

static float any_positive_float(struct rng *rng)
{
    return float_of_bits((uint32_t)rng_between(rng, 1, 0x7f7fffff));
}

Test(arithmetic, weights_are_close_at_every_scale)
{
    struct rng rng = {1};
    for (int i = 0; i < 1000000; i++) {
        float temperature = i % 2 ? any_positive_float(&rng) : (float)fabs(rng_normal(&rng)) + 0.01F;
        float top = i % 3 ? (float)rng_normal(&rng) * fminf(temperature, 1e37F) : any_positive_float(&rng);
        float logit = (float)fmax(top - temperature * ldexp((double)(rng_next(&rng) >> 32), -27), -FLT_MAX);
        double wanted = exp(((double)logit - top) / temperature);
        uint64_t weight = weight_at(logit, top, temperature);
        if (!(fabs(ldexp((double)weight, -WEIGHT_BITS) - wanted) <= 1e-5 * wanted + 0x1p-40) ||
            weight > WEIGHT_ONE || weight != arithmetic_weight(logit, top, temperature)) {
            cr_assert_fail("%a below %a at %a", (double)logit, (double)top, (double)temperature);
        }
    }
}

Test(arithmetic, logarithms_are_close)
{
    struct rng rng = {2};
    for (int i = 0; i < 100000; i++) {
        uint64_t weight = 1 + (uint64_t)rng_size(&rng, INT64_MAX - 1);
        uint64_t other = 1 + (uint64_t)rng_size(&rng, INT64_MAX - 1);
        double got = weight_log_ratio(weight, other);
        if (!(fabs(got - log((double)weight / (double)other)) < 1e-9) ||
            got != arithmetic_log_ratio(weight, other)) {
            cr_assert_fail("%llu / %llu", (unsigned long long)weight, (unsigned long long)other);
        }
    }
}

Test(arithmetic, a_long_tail_counts_in_logsumexp)
{
    enum { N = 1 << 20 };
    static float logits[N];
    for (int i = 1; i < N; i++) {
        logits[i] = -17; /* each is lost in a float32 sum */
    }
    float sum = 0;
    const gputopk_job job = {.data = logits, .dtype = GPUTOPK_FLOAT32, .rows = 1, .n = N, .logsumexp = &sum};
    cr_assert_eq(gputopk_select_cpu(&job, 1, sizeof job, 1), GPUTOPK_OK);
    cr_assert_float_eq(sum, log1p((N - 1) * exp(-17)), 1e-6);
}

/* The first is a known answer that comes with Random123. */
Test(arithmetic, philox_is_as_published)
{
    cr_expect_eq(philox(0, 0), 0xe169c58d6627e8d5);
    cr_expect_eq(philox(42, 7), 0x68784c855bbd83b1);
}

/* If this fails, seeds that users have kept no longer give their draws. Never renew these values. */
Test(arithmetic, stored_weights)
{
    cr_expect_eq(weight_at(-1, 0, 1), 202243866624);
    cr_expect_eq(weight_at(9.25F, 12.5F, 0.7F), 5294227456);
    cr_expect_eq(weight_at(-20, 0.5F, 0.8F), 4);
    cr_expect_eq(weight_at(-FLT_MAX, FLT_MAX, FLT_MAX), 74401357824);
    cr_expect_eq(weight_at(0, 0x1p-149F, 0x1p-149F), 202243866624);

    uint64_t digest = 0;
    for (int i = 0; i < 1 << 20; i++) {
        digest = digest * 31 + weight_at(3 - (float)i / 32768, 3, 0.9F);
    }
    cr_expect_eq(digest, 0x834eda299a7957d5);
}

/* Nor these. */
Test(arithmetic, stored_draws)
{
    enum { N = 5000, ROWS = 6 };
    static float logits[ROWS][N];
    for (int i = 0; i < ROWS * N; i++) {
        logits[i / N][i % N] = (float)(i % N * 7919 % 2003) / 128 - 9;
    }
    const struct result {
        int64_t indices[ROWS], counts[ROWS];
        float logprobs[ROWS], logsumexp[ROWS];
    } stored = {
        {2348, 1637, 3296, 3360, 280, 1445},
        {5000, 45, 672, 1247, 1, 493},
        {-0x1.83844ep+2F, -0x1.ec9eeap+1F, -0x1.881d54p+2F, -0x1.8331c6p+2F, 0x0p+0F, -0x1.8dafa4p+2F},
        {0x1.8d4226p+3F, 0x1.8d4226p+3F, 0x1.8d4226p+3F, 0x1.8d4226p+3F, 0x1.8d4226p+3F, 0x1.8d4226p+3F}};
    struct result got;
    const gputopk_sample_job job = {
        .data = logits,
        .dtype = GPUTOPK_FLOAT32,
        .rows = ROWS,
        .n = N,
        .temperature = {.data = (float[]){1, 0.7F, 0.7F, 1.3F, 0, 50}, .dtype = GPUTOPK_FLOAT32},
        .k = {.data = (int32_t[]){0, 50, 0, 0, 0, 1000}, .dtype = GPUTOPK_INT32},
        .top_p = {.data = (float[]){1, 0.9F, 0.95F, 1, 1, 0.5F}, .dtype = GPUTOPK_FLOAT32},
        .min_p = {.data = (float[]){0, 0, 0, 0.05F, 0, 0.1F}, .dtype = GPUTOPK_FLOAT32},
        .seed = {.value = {GPUTOPK_UINT64, {.u64 = 42}}},
        .step = {.data = (int32_t[]){0, 1, 2, 3, 4, 5}, .dtype = GPUTOPK_INT32},
        .indices = got.indices,
        .counts = got.counts,
        .logprobs = got.logprobs,
        .logsumexp = got.logsumexp,
    };
    cr_assert_eq(gputopk_sample_cpu(&job, 1, sizeof job, 1), GPUTOPK_OK);
    cr_assert_arr_eq(&got, &stored, sizeof got);
}
