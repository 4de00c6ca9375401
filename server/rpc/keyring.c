#include "server/rpc/keyring.h"

#include "server/list.h"
#include "server/log.h"

static void read_work(struct errand *errand)
{
    struct keyring *keyring = CONTAINER_OF(errand, struct keyring, errand);
    keyring->fresh = tokens_read(keyring->path, &keyring->failure);
}

static bool install(struct keyring *keyring)
{
    const struct tokens *fresh = keyring->fresh;
    if (!fresh) {
        log_error("cannot use the token file %s: %s%s", keyring->path, keyring->failure.text,
                  keyring->tokens ? "; keeping the old tokens" : "");
        return false;
    }
    tokens_free(keyring->tokens);
    keyring->tokens = keyring->fresh;
    if (fresh->shortest < TOKEN_ADVISED_BYTES) {
        log_warning("a token in %s is under %d bytes, and could be guessed", keyring->path,
                    TOKEN_ADVISED_BYTES);
    }
    if (fresh->is_public) {
        log_warning("every user can read the token file %s", keyring->path);
    }
    log_info("read %zu token%s from %s", fresh->count, fresh->count == 1 ? "" : "s", keyring->path);
    return true;
}

bool keyring_open(struct keyring *keyring, const char *path)
{
    keyring->path = path;
    if (!path) {
        return true;
    }
    read_work(&keyring->errand);
    return install(keyring);
}

static void read_finish(struct errand *errand)
{
    struct keyring *keyring = CONTAINER_OF(errand, struct keyring, errand);
    bool again = keyring->state == KEYRING_READ_AGAIN;
    keyring->state = KEYRING_IDLE;
    install(keyring);
    if (again) {
        keyring_reload(keyring, errand->mailbox);
    }
}

void keyring_reload(struct keyring *keyring, struct mailbox *mailbox)
{
    if (!keyring->path) {
        log_info("there is no --token-file to read again");
    } else if (keyring->state != KEYRING_IDLE) {
        keyring->state = KEYRING_READ_AGAIN;
    } else {
        keyring->state = KEYRING_READING;
        mailbox_run(mailbox, &keyring->errand, read_work, read_finish);
    }
}

void keyring_close(struct keyring *keyring)
{
    tokens_free(keyring->tokens);
    keyring->tokens = NULL;
}
