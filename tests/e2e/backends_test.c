/* Every scenario on every backend. On the CPU each has a daemon of its own; on the GPU they share one, since
 * a CUDA context is slow to make. Every daemon must exit with 0, which is how a sanitizer's report fails a
 * test. */
#include "tests/e2e/scenario.h"

#include <criterion/criterion.h>
#include <stdlib.h>
#include <string.h>

#define SCENARIOS(X)                                                                                         \
    X(worked_examples)                                                                                       \
    X(inline_requests)                                                                                       \
    X(plain_requests)                                                                                        \
    X(shared_memory)                                                                                         \
    X(large_requests)                                                                                        \
    X(draws)                                                                                                 \
    X(concurrent_clients)                                                                                    \
    X(logits_sample)                                                                                         \
    X(merging_shards)                                                                                        \
    X(bad_requests)                                                                                          \
    X(broken_streams)                                                                                        \
    X(termination)

static void run_on_cpu(void (*scenario)(struct target *))
{
    struct target target = {.backend = "cpu"};
    cr_assert(daemon_start(&target.daemon, NULL));
    scenario(&target);
    cr_assert_eq(daemon_stop(&target.daemon), 0);
}

#define CPU_TEST(name)                                                                                       \
    Test(cpu, name)                                                                                          \
    {                                                                                                        \
        run_on_cpu(scenario_##name);                                                                         \
    }
SCENARIOS(CPU_TEST)

/* The daemon runs both backends, so that a scenario can compare them. */
static void start_with_gpu(struct target *target, const char *gpu_memory)
{
    cr_assert(daemon_start(&target->daemon, FLAGS("--backend", "auto", "--grace-period", "10m",
                                                  "--max-gpu-memory", gpu_memory)));
    struct peer peer;
    target_connect(target, &peer);
    bool has_gpu = peer_ask(&peer, "topk", "data: [1], k: 1, backend: gpu");
    cr_assert(has_gpu || peer_failed_with(&peer, "unsupported"), "%s", peer.error);
    peer_close(&peer);
    if (!has_gpu) {
        cr_assert_eq(daemon_stop(&target->daemon), 0);
        const char *required = getenv("GPUTOPK_REQUIRE_GPU");
        cr_assert(!required || strcmp(required, "1") != 0, "GPUTOPK_REQUIRE_GPU is set, and there is no GPU");
        cr_skip_test("there is no GPU");
    }
}

#define RUN_SCENARIO(name) scenario_##name(&target);

Test(gpu, every_scenario)
{
    struct target target = {.backend = "gpu"};
    start_with_gpu(&target, "1GiB");
    SCENARIOS(RUN_SCENARIO)
    cr_assert_eq(daemon_stop(&target.daemon), 0);
}

Test(gpu, the_route_changes_no_answer)
{
    struct target target = {.backend = "auto"};
    start_with_gpu(&target, "1GiB");
    scenario_large_requests(&target);
    scenario_draws(&target);
    scenario_concurrent_clients(&target);
    cr_assert_eq(daemon_stop(&target.daemon), 0);
}

Test(gpu, nor_does_a_lack_of_memory)
{
    struct target target = {.backend = "gpu"};
    start_with_gpu(&target, "1MiB");
    scenario_shared_memory(&target);
    scenario_draws(&target);
    struct peer peer;
    target_connect(&target, &peer);
    cr_assert_gt(peer_counter(&peer, "pieces"), 100);
    peer_close(&peer);
    cr_assert_eq(daemon_stop(&target.daemon), 0);
}
