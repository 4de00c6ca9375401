#include "client/lib/inbox.h"
#include "tests/client/check.h"
#include "tests/client/mock.h"

#include <stdlib.h>
#include <string.h>

#define SPAN(text) ((struct span){(const uint8_t *)(text), sizeof(text) - 1})

/* A map of these fields, which the caller frees. */
static struct span pack_map(const char *fields)
{
    struct params params = {0};
    params_parse(&params, fields);
    uint8_t *bytes = malloc(params.fields.size + 1);
    bytes[0] = (uint8_t)(0x80 | params.count);
    memcpy(bytes + 1, params.fields.data, params.fields.size);
    struct span map = {bytes, params.fields.size + 1};
    params_free(&params);
    return map;
}

Test(decode, messages_come_out_whole_however_the_bytes_are_split)
{
    const struct span message =
        SPAN("\x94\x01\xcd\x01\x02\xc0\x82\xa1k\xdc\x00\x02\x90\xcb\x3f\xf0\0\0\0\0\0\0"
             "\xa1v\xc5\x00\x03xyz");
    for (size_t fragment = 1; fragment <= 3 * message.size; fragment++) {
        struct inbox inbox = {0};
        size_t taken = 0;
        for (size_t fed = 0; fed < 5 * message.size;) {
            size_t size;
            uint8_t *room = inbox_reserve(&inbox, &size);
            for (size = 0; size < fragment && fed < 5 * message.size; size++) {
                room[size] = message.bytes[fed++ % message.size];
            }
            inbox_commit(&inbox, size);
            for (struct span whole; inbox_take(&inbox, &whole) == ANSWER_WHOLE; taken++) {
                cr_assert(whole.size == message.size && memcmp(whole.bytes, message.bytes, whole.size) == 0);
            }
            cr_assert(taken == fed / message.size);
        }
        inbox_clear(&inbox);
    }
}

Test(decode, only_a_reply_or_a_notice_is_opened)
{
    const struct span wrong[] = {
        SPAN(""),
        SPAN("\x90"),
        SPAN("\x94\x00\x01\xa1m\x90"),
        SPAN("\x93\x01\x01\xc0"),
        SPAN("\x94\x01\xff\xc0\xc0"),
        SPAN("\x94\x01\xcf\0\0\0\x01\0\0\0\0\xc0\xc0"),
        SPAN("\x94\x01\x01\x90\xc0"),
    };
    struct answer answer;
    struct failure failure;
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        cr_assert(answer_open(wrong[i], &answer, &failure) == GPUTOPK_PROTOCOL_ERROR, "message %zu", i);
    }
    cr_assert(answer_open(SPAN("\x94\x01\x07\xa0\xc0"), &answer, &failure) == GPUTOPK_OK);
    cr_assert(answer.id == 7 && answer.error.bytes && answer.error.size == 0);
    cr_assert(answer_scan(&(struct answer_scan){0}, (const uint8_t *)"\x94\xc1", 2) == ANSWER_MALFORMED);
}

Test(decode, a_failure_has_its_code_and_printable_text)
{
    const struct {
        struct span error;
        gputopk_status status;
        const char *text;
    } cases[] = {
        {SPAN("too_large: data: \"a\\x00\""), GPUTOPK_TOO_LARGE, "data: \"a\\x00\""},
        {SPAN("overloaded: \033[2J\n\0x"), GPUTOPK_OVERLOADED, "?[2J??x"},
        {SPAN("over_quota: a later code"), GPUTOPK_INTERNAL, "over_quota: a later code"},
        {SPAN("ok: fine"), GPUTOPK_INTERNAL, "ok: fine"},
        {SPAN("timed_out: ours alone"), GPUTOPK_INTERNAL, "timed_out: ours alone"},
        {SPAN(""), GPUTOPK_INTERNAL, ""},
    };
    struct failure failure;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        cr_assert(answer_failure(cases[i].error, &failure) == cases[i].status, "case %zu", i);
        cr_assert_str_eq(failure.text, cases[i].text);
    }
    uint8_t endless[2 * FAILURE_TEXT_SIZE];
    memset(endless, 'x', sizeof endless);
    answer_failure((struct span){endless, sizeof endless}, &failure);
    cr_assert(strlen(failure.text) == FAILURE_TEXT_SIZE - 1);
}

Test(decode, a_result_that_is_cut_short_is_refused)
{
    struct span map = pack_map("shape: [1, [2]], " MOCK_RESULT ", region: 300");
    for (size_t size = 0; size <= map.size; size++) {
        struct span cut = {map.bytes, size};
        gputopk_status wanted = size == map.size ? GPUTOPK_OK : GPUTOPK_PROTOCOL_ERROR;
        struct answer_entry entry;
        uint64_t region;
        gputopk_value *root;
        struct failure failure;
        cr_assert(answer_map(cut, (const char *const[]){"shape"}, 1, &entry, &failure) == wanted);
        cr_assert(answer_region(cut, &region, &failure) == wanted);
        cr_assert(tree_decode(cut, &root, &failure) == wanted);
        gputopk_value_free(root);
    }
    free((void *)map.bytes);
}

Test(decode, a_tree_keeps_every_kind_of_value)
{
    struct span map = pack_map("a: [nil, true, -5, 2.5, word, <0001>, []], b: {c: 7}");
    gputopk_value *root;
    struct failure failure;
    cr_assert(tree_decode(map, &root, &failure) == GPUTOPK_OK);
    free((void *)map.bytes);

    const gputopk_kind kinds[] = {GPUTOPK_KIND_NIL,    GPUTOPK_KIND_BOOLEAN, GPUTOPK_KIND_NUMBER,
                                  GPUTOPK_KIND_NUMBER, GPUTOPK_KIND_TEXT,    GPUTOPK_KIND_BYTES,
                                  GPUTOPK_KIND_LIST};
    const gputopk_value *list = gputopk_value_get(root, "a");
    cr_assert(gputopk_value_size(list) == 7 && !gputopk_value_at(list, 7) && !gputopk_value_key(list, 0));
    for (size_t i = 0; i < 7; i++) {
        cr_assert(gputopk_value_kind(gputopk_value_at(list, i)) == kinds[i]);
    }
    cr_assert(gputopk_value_number(gputopk_value_at(list, 1)).as.i64 == 1);
    cr_assert(gputopk_value_number(gputopk_value_at(list, 2)).as.i64 == -5);
    cr_assert(gputopk_value_number(gputopk_value_at(list, 3)).as.f64 == 2.5);
    cr_assert_str_eq(gputopk_value_text(gputopk_value_at(list, 4)), "word");
    cr_assert(memcmp(gputopk_value_text(gputopk_value_at(list, 5)), "\0\1", 3) == 0);
    cr_assert_str_eq(gputopk_value_key(root, 1), "b");
    cr_assert(gputopk_value_number(gputopk_value_get(gputopk_value_get(root, "b"), "c")).as.i64 == 7);
    cr_assert(gputopk_value_number(gputopk_value_get(gputopk_value_get(root, "z"), "c")).dtype == 0);
    gputopk_value_free(root);

    cr_assert(tree_decode(SPAN("\xcf\xff\xff\xff\xff\xff\xff\xff\xff"), &root, &failure) == GPUTOPK_OK);
    cr_assert(gputopk_value_number(root).dtype == GPUTOPK_UINT64);
    gputopk_value_free(root);
}

Test(decode, a_tree_is_bounded_by_the_bytes_that_came)
{
    uint8_t nested[18];
    memset(nested, 0x91, sizeof nested);
    nested[17] = 0xc0;
    const struct span wrong[] = {SPAN("\xdd\xff\xff\xff\xff"), SPAN("\x81\x01\x01"), {nested, sizeof nested}};
    gputopk_value *root;
    struct failure failure;
    for (size_t i = 0; i < sizeof wrong / sizeof wrong[0]; i++) {
        cr_assert(tree_decode(wrong[i], &root, &failure) == GPUTOPK_PROTOCOL_ERROR && !root);
    }
    cr_assert(tree_decode((struct span){nested + 1, sizeof nested - 1}, &root, &failure) == GPUTOPK_OK);
    gputopk_value_free(root);
}
