#include "client/cli/connection.h"

#include "client/cli/file.h"
#include "client/cli/print.h"
#include "proto/text.h"

/* Shared memory must be made, filled and attached for this one run, which small data does not repay. */
#define SHARED_MIN_BYTES ((size_t)4 << 20)

#define AT(name) .member = MEMBER(struct connection_settings, name)

static bool parse_token_file(const struct flag_use *use)
{
    struct connection_settings *settings = use->member;
    struct file file;
    struct failure cause;
    bool loaded = file_load(use->text, &file, &cause);
    struct span token = {0};
    for (struct span rest = {file.bytes, file.size}; loaded && rest.size && !token.size;) {
        token = span_take_line(&rest);
        token.size = text_find_token(&token.text, token.size);
    }
    bool fits = token.size && token.size < sizeof settings->token;
    if (fits) {
        snprintf(settings->token, sizeof settings->token, "%.*s", (int)token.size, token.text);
        settings->config.token = settings->token;
    }
    file_free(&file);
    if (!loaded) {
        return flag_must_be(use, "a file that can be read (%s)", cause.text);
    }
    return fits || flag_must_be(use, "a file that starts with a token of under %d bytes", TOKEN_SIZE);
}

const struct flag connection_flags[] = {
    {"address", "ADDRESS", "unix:PATH or tcp:HOST:PORT (default: $GPU_TOPK_ADDRESS, else the local daemon)",
     flag_text, AT(config.address), .letter = 'a'},
    {"token-file", "FILE", "authenticate with the first token in FILE (default: $GPU_TOPK_TOKEN)",
     parse_token_file, .member.offset = 0},
    {"timeout", "DURATION", "give up on a request after this long, such as 500ms or 30s (default: never)",
     flag_duration, AT(config.timeout_ms), .min = 1},
    {"retries", "N", "try N more times if the daemon is lost, busy or stopping (default: 0)", flag_count,
     AT(config.retries)},
    {0},
};

gputopk_client *connection_open(const struct connection_settings *settings)
{
    gputopk_client *client = NULL;
    connection_check(gputopk_connect(&settings->config, &client));
    return client;
}

bool connection_is_local(const gputopk_client *client)
{
    struct span address = span_of(gputopk_address(client));
    return span_take(&address, "unix:");
}

void *connection_share(gputopk_client *client, size_t size)
{
    void *buffer = NULL;
    if (size >= SHARED_MIN_BYTES && connection_is_local(client)) {
        gputopk_buffer_alloc(client, size, &buffer);
    }
    return buffer;
}

bool connection_check(gputopk_status status)
{
    if (status == GPUTOPK_OK) {
        return true;
    }
    print_message(NULL, "%s", gputopk_last_error());
    if (status == GPUTOPK_CANNOT_CONNECT) {
        fputs("Start a daemon with 'gpu-topkd &' or 'sudo systemctl start gpu-topkd', or name a running one "
              "with\n"
              "--address or GPU_TOPK_ADDRESS.\n",
              stderr);
    } else if (status == GPUTOPK_UNAUTHENTICATED) {
        fputs("Give one of the daemon's tokens with --token-file or GPU_TOPK_TOKEN.\n", stderr);
    }
    return false;
}
