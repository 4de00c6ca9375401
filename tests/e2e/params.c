#include "tests/e2e/params.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int append(void *buffer, const char *bytes, size_t size)
{
    if (size && msgpack_sbuffer_write(buffer, bytes, size)) {
        abort();
    }
    return 0;
}

static void pack_text(msgpack_packer *packer, const char *text, size_t size)
{
    msgpack_pack_str(packer, size);
    msgpack_pack_str_body(packer, text, size);
}

static msgpack_packer *packer_of(struct params *params)
{
    msgpack_packer_init(&params->packer, &params->fields, append);
    return &params->packer;
}

msgpack_packer *params_field(struct params *params, const char *name)
{
    params->count++;
    pack_text(packer_of(params), name, strlen(name));
    return &params->packer;
}

void params_int(struct params *params, const char *name, int64_t value)
{
    msgpack_pack_int64(params_field(params, name), value);
}

void params_real(struct params *params, const char *name, double value)
{
    msgpack_pack_double(params_field(params, name), value);
}

void params_true(struct params *params, const char *name)
{
    msgpack_pack_true(params_field(params, name));
}

void params_text(struct params *params, const char *name, const char *text)
{
    pack_text(params_field(params, name), text, strlen(text));
}

void params_bytes(struct params *params, const char *name, const void *bytes, size_t size)
{
    msgpack_pack_bin(params_field(params, name), size);
    append(&params->fields, bytes, size);
}

void params_list(struct params *params, const char *name, const int64_t *integers, size_t count)
{
    msgpack_pack_array(params_field(params, name), count);
    for (size_t i = 0; i < count; i++) {
        msgpack_pack_int64(&params->packer, integers[i]);
    }
}

void params_map(struct params *params, const char *name, struct params *inner)
{
    msgpack_pack_map(params_field(params, name), inner->count);
    append(&params->fields, inner->fields.data, inner->fields.size);
    params_free(inner);
}

void params_reference(struct params *params, const char *name, uint64_t region, uint64_t offset,
                      uint64_t size)
{
    struct params reference = {0};
    msgpack_pack_uint64(params_field(&reference, "region"), region);
    msgpack_pack_uint64(params_field(&reference, "offset"), offset);
    msgpack_pack_uint64(params_field(&reference, "size"), size);
    params_map(params, name, &reference);
}

/* The items up to the bracket that closes the list or map which `text` lies in, or up to its end. */
static uint32_t count_items(const char *text)
{
    text += strspn(text, " ");
    uint32_t count = *text && !strchr("]}", *text);
    for (int depth = 0; *text && depth >= 0; text++) {
        depth += (*text == '[' || *text == '{') - (*text == ']' || *text == '}');
        count += *text == ',' && !depth;
    }
    return count;
}

static bool is_word(const char *text, size_t size, const char *word)
{
    return size == strlen(word) && memcmp(text, word, size) == 0;
}

static void pack_word(msgpack_packer *packer, const char *text, size_t size)
{
    char *end;
    double real = strtod(text, &end);
    if (strspn(text, "-0123456789") == size && *text == '-') {
        msgpack_pack_int64(packer, strtoll(text, NULL, 10));
    } else if (strspn(text, "0123456789") == size) {
        msgpack_pack_uint64(packer, strtoull(text, NULL, 10));
    } else if (end == text + size && text[size] != ':') {
        msgpack_pack_double(packer, real);
    } else if (is_word(text, size, "nil")) {
        msgpack_pack_nil(packer);
    } else if (is_word(text, size, "true")) {
        msgpack_pack_true(packer);
    } else if (is_word(text, size, "false")) {
        msgpack_pack_false(packer);
    } else {
        pack_text(packer, text, size);
    }
}

static void pack_hexadecimal(msgpack_packer *packer, const char *digits, size_t size)
{
    msgpack_pack_bin(packer, size / 2);
    for (size_t i = 0; i + 1 < size; i += 2) {
        char byte = (char)strtoul((char[]){digits[i], digits[i + 1], '\0'}, NULL, 16);
        msgpack_pack_bin_body(packer, &byte, 1);
    }
}

/* Packs the token at `text`, and returns what follows it. */
static const char *pack_token(msgpack_packer *packer, const char *text)
{
    size_t size = strcspn(text + 1, *text == '<' ? ">" : "'");
    switch (*text) {
    case '[':
        msgpack_pack_array(packer, count_items(text + 1));
        return text + 1;
    case '{':
        msgpack_pack_map(packer, count_items(text + 1));
        return text + 1;
    case '<':
        pack_hexadecimal(packer, text + 1, size);
        return text + size + 2;
    case '\'':
        pack_text(packer, text + 1, size);
        return text + size + 2;
    default:
        size = strcspn(text, " ,:]}");
        pack_word(packer, text, size);
        return text + size;
    }
}

void params_parse(struct params *params, const char *text)
{
    params->count += count_items(text);
    while (*(text += strspn(text, " ,:]}"))) {
        text = pack_token(packer_of(params), text);
    }
}

void params_pack(const struct params *params, uint32_t id, const char *method, msgpack_sbuffer *out)
{
    msgpack_packer packer;
    msgpack_packer_init(&packer, out, append);
    msgpack_pack_array(&packer, 4);
    msgpack_pack_int(&packer, 0);
    msgpack_pack_uint32(&packer, id);
    pack_text(&packer, method, strlen(method));
    msgpack_pack_array(&packer, params != NULL);
    if (params) {
        msgpack_pack_map(&packer, params->count);
        append(out, params->fields.data, params->fields.size);
    }
}

void params_free(struct params *params)
{
    msgpack_sbuffer_destroy(&params->fields);
    *params = (struct params){0};
}

msgpack_object object_find(msgpack_object map, const char *key)
{
    for (uint32_t i = 0; map.type == MSGPACK_OBJECT_MAP && i < map.via.map.size; i++) {
        const msgpack_object_kv *pair = &map.via.map.ptr[i];
        if (pair->key.type == MSGPACK_OBJECT_STR &&
            is_word(pair->key.via.str.ptr, pair->key.via.str.size, key)) {
            return pair->val;
        }
    }
    return (msgpack_object){.type = MSGPACK_OBJECT_NIL};
}

/* NOLINTNEXTLINE(misc-no-recursion): msgpack-c bounds the nesting. */
static void print_object(FILE *out, msgpack_object object)
{
    switch (object.type) {
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        fprintf(out, "%g", object.via.f64);
        break;
    case MSGPACK_OBJECT_STR:
        fprintf(out, "%.*s", (int)object.via.str.size, object.via.str.ptr);
        break;
    case MSGPACK_OBJECT_BIN:
        fputc('<', out);
        for (uint32_t i = 0; i < object.via.bin.size; i++) {
            fprintf(out, "%02x", (unsigned char)object.via.bin.ptr[i]);
        }
        fputc('>', out);
        break;
    case MSGPACK_OBJECT_ARRAY:
        fputc('[', out);
        for (uint32_t i = 0; i < object.via.array.size; i++) {
            fputs(i ? ", " : "", out);
            print_object(out, object.via.array.ptr[i]);
        }
        fputc(']', out);
        break;
    case MSGPACK_OBJECT_MAP:
        fputc('{', out);
        for (uint32_t i = 0; i < object.via.map.size; i++) {
            fputs(i ? ", " : "", out);
            print_object(out, object.via.map.ptr[i].key);
            fputs(": ", out);
            print_object(out, object.via.map.ptr[i].val);
        }
        fputc('}', out);
        break;
    default:
        msgpack_object_print(out, object);
        break;
    }
}

char *object_format(msgpack_object object)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    if (!out) {
        abort();
    }
    print_object(out, object);
    fclose(out);
    return text;
}
