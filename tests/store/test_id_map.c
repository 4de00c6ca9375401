#include "server/store/id_map.h"
#include "tests/support/rng.h"

#include <criterion/criterion.h>

enum { IDS = 3000, STEPS = 200000, ABSENT = -1 };

/* Ids that differ only in their high bits. */
static int64_t id_of(size_t number)
{
    return (int64_t)number << 50;
}

Test(id_map, agrees_with_an_array_as_it_grows_and_shrinks)
{
    struct storage storage = {0};
    budget_init(&storage.host, 1 << 20);
    struct segment *segment = (struct segment *)&storage; /* never followed */
    struct id_map map = {0};
    struct failure failure;
    struct rng rng = {1};
    static int64_t rows[IDS];
    memset(rows, 0xff, sizeof rows);
    unsigned shrinkings = 0;

    for (int64_t step = 0; step < STEPS; step++) {
        size_t number = (size_t)rng_between(&rng, 0, IDS - 1);
        bool puts = rng_between(&rng, 0, 99) < (step / (STEPS / 8) % 2 ? 1 : 90);
        cr_assert_eq(id_map_reserve(&map, &storage, map.count + 1, map.count / 2, BUDGET_BULK, &failure),
                     GPUTOPK_OK);
        struct id_entry before = puts ? id_map_put(&map, (struct id_entry){id_of(number), segment, step})
                                      : id_map_remove(&map, id_of(number));
        cr_assert_eq(before.segment ? before.row : ABSENT, rows[number]);
        rows[number] = puts ? step : ABSENT;
        if (id_map_is_sparse(&map)) {
            cr_assert_eq(id_map_shrink(&map, &storage, &failure), GPUTOPK_OK);
            shrinkings++;
        }
        number = (size_t)rng_between(&rng, 0, IDS - 1);
        const struct id_entry *found = id_map_find(&map, id_of(number));
        cr_assert_eq(found ? found->row : ABSENT, rows[number]);
    }
    cr_assert_geq(shrinkings, 4);
    cr_assert_eq(id_map_reserve(&map, &storage, 1 << 20, 0, BUDGET_BULK, &failure),
                 GPUTOPK_RESOURCE_EXHAUSTED);
    id_map_clear(&map, &storage);
    cr_assert_eq(budget_used(&storage.host), 0);
}
