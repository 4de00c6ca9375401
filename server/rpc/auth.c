#include "server/rpc/auth.h"

#include "server/base/container.h"
#include "server/base/log.h"
#include "server/rpc/session.h"

static void read_work(struct errand *errand)
{
    struct auth *auth = CONTAINER_OF(errand, struct auth, errand);
    for (struct auth_file *file = auth->files; file < auth->files + AUTH_FILES; file++) {
        file->fresh = file->path ? tokens_read(file->path, &file->failure) : NULL;
    }
}

static bool install_file(struct auth_file *file)
{
    const struct tokens *fresh = file->fresh;
    if (!fresh) {
        log_error("cannot use the token file %s: %s%s", file->path, file->failure.text,
                  file->tokens ? "; keeping the old tokens" : "");
        return false;
    }
    tokens_free(file->tokens);
    file->tokens = file->fresh;
    if (fresh->shortest < TOKEN_ADVISED_BYTES) {
        log_warning("a token in %s is under %d bytes, and could be guessed", file->path, TOKEN_ADVISED_BYTES);
    }
    if (fresh->doubtful_line) {
        log_warning("line %zu of %s is a token; a comment needs a space after its #", fresh->doubtful_line,
                    file->path);
    }
    if (fresh->is_public) {
        log_warning("every user can read the token file %s", file->path);
    }
    log_info("read %zu token%s from %s", fresh->count, fresh->count == 1 ? "" : "s", file->path);
    return true;
}

static bool install(struct auth *auth)
{
    bool installed = true;
    for (struct auth_file *file = auth->files; file < auth->files + AUTH_FILES; file++) {
        installed &= !file->path || install_file(file);
    }
    return installed;
}

bool auth_open(struct auth *auth, const struct options *options)
{
    auth->files[AUTH_WRITERS].path = options->token_file;
    auth->files[AUTH_READERS].path = options->read_token_file;
    read_work(&auth->errand);
    return install(auth);
}

static void read_finish(struct errand *errand)
{
    struct auth *auth = CONTAINER_OF(errand, struct auth, errand);
    bool again = auth->state == AUTH_READ_AGAIN;
    auth->state = AUTH_IDLE;
    install(auth);
    if (again) {
        auth_reload(auth, errand->mailbox);
    }
}

void auth_reload(struct auth *auth, struct mailbox *mailbox)
{
    if (!auth->files[AUTH_WRITERS].path && !auth->files[AUTH_READERS].path) {
        log_info("there is no --token-file to read again");
    } else if (auth->state != AUTH_IDLE) {
        auth->state = AUTH_READ_AGAIN;
    } else {
        auth->state = AUTH_READING;
        mailbox_run(mailbox, &auth->errand, ERRAND_BRIEF, read_work, read_finish);
    }
}

void auth_close(struct auth *auth)
{
    for (struct auth_file *file = auth->files; file < auth->files + AUTH_FILES; file++) {
        tokens_free(file->tokens);
        file->tokens = NULL;
    }
}

static bool has_token(const struct session *session, int which, const struct auth_params *params)
{
    const struct tokens *tokens = session->service->auth.files[which].tokens;
    return tokens && tokens_contain(tokens, params->token, params->token_size);
}

gputopk_status auth_answer(struct call *call, const struct message *message, struct failure *failure)
{
    struct session *session = call->session;
    struct auth_params params;
    if (request_read_auth(message, &params, failure) != GPUTOPK_OK) {
        return failure->status;
    }
    if (!session->is_local && options_have_tokens(session->service->options)) {
        bool is_writer = has_token(session, AUTH_WRITERS, &params);
        bool is_reader = has_token(session, AUTH_READERS, &params);
        if (!is_writer && !is_reader) {
            log_limited(LOG_LEVEL_WARNING, "%s gave a wrong token", session->name);
            return failure_set(failure, GPUTOPK_UNAUTHENTICATED, "token: not one that this daemon knows");
        }
        if (is_writer && is_reader) {
            log_limited(LOG_LEVEL_WARNING, "%s gave a token that is in both files, and may only read",
                        session->name);
        }
        session->only_reads = is_reader;
    }
    session->authenticated = true;
    reply_boolean(&call->reply, call->id, true);
    call_send(call);
    return GPUTOPK_OK;
}

gputopk_status auth_check_writer(const struct session *session, struct failure *failure)
{
    if (session->service->options->read_only) {
        return failure_set(failure, GPUTOPK_PERMISSION_DENIED, "this daemon runs with --read-only");
    }
    if (session->only_reads) {
        return failure_set(failure, GPUTOPK_PERMISSION_DENIED, "this connection's token may only read");
    }
    return GPUTOPK_OK;
}
