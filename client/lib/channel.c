#include "client/lib/channel.h"

#include "client/lib/deadline.h"
#include "client/lib/error.h"
#include "proto/protocol.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define FRAGMENTS_PER_SEND 128

void exchange_start(struct exchange *exchange, const struct client_method *method, void *context)
{
    exchange->method = method;
    exchange->context = context;
    exchange->ended_to = NULL;
    encode_start_in(&exchange->request, method->name, exchange->request.text, OUTGOING_TEXT_SIZE);
}

void channel_init(struct channel *channel)
{
    *channel = (struct channel){.fd = -1};
    TAILQ_INIT(&channel->unsent);
    TAILQ_INIT(&channel->awaiting);
}

void channel_open(struct channel *channel, int fd, const struct address *address)
{
    channel_init(channel);
    channel->fd = fd;
    channel->address = address;
}

void channel_retire(struct channel *channel)
{
    channel->retiring = true;
}

static bool is_open(const struct channel *channel)
{
    return channel->fd >= 0;
}

bool channel_is_usable(const struct channel *channel)
{
    return is_open(channel) && !channel->retiring;
}

bool channel_is_busy(const struct channel *channel)
{
    return !TAILQ_EMPTY(&channel->unsent) || !TAILQ_EMPTY(&channel->awaiting);
}

static bool has_bytes_to_send(const struct channel *channel)
{
    return !channel->shut && !TAILQ_EMPTY(&channel->unsent);
}

gputopk_status channel_timed_out(const struct channel *channel, struct failure *failure)
{
    return failure_set(failure, GPUTOPK_TIMED_OUT, "gpu-topkd at %s did not answer in time",
                       address_format(channel->address).text);
}

/* ---- Ending ---- */

/* Records why the connection is ending. The first reason stands: later ones are its consequences. */
static void blame(struct channel *channel, gputopk_status status, const char *cause)
{
    if (channel->ending.status == GPUTOPK_OK) {
        failure_set(&channel->ending, status, "the connection to gpu-topkd at %s ended: %s",
                    address_format(channel->address).text, cause);
    }
}

static void stop_sending(struct channel *channel)
{
    channel->retiring = true;
    channel->shut = true;
    shutdown(channel->fd, SHUT_WR);
}

static void unlink_exchange(struct channel *channel, struct exchange *exchange)
{
    if (exchange->state == EXCHANGE_AWAITING) {
        TAILQ_REMOVE(&channel->awaiting, exchange, link);
        return;
    }
    channel->unsent_bytes -= exchange->request.writer.size;
    if (exchange == TAILQ_FIRST(&channel->unsent) && channel->first_sent > 0) {
        /* The rest of the message is no longer ours to read, and nothing else may follow its start. */
        channel->first_sent = 0;
        stop_sending(channel);
    }
    TAILQ_REMOVE(&channel->unsent, exchange, link);
}

static void end_exchange(struct exchange *exchange)
{
    exchange->state = EXCHANGE_ENDED;
    if (exchange->ended_to) {
        TAILQ_INSERT_TAIL(exchange->ended_to, exchange, link);
    }
}

static void fail_all(struct channel *channel, struct exchange_list *list)
{
    struct exchange *exchange;
    while ((exchange = TAILQ_FIRST(list))) {
        TAILQ_REMOVE(list, exchange, link);
        exchange->outcome = channel->ending;
        /* Whatever ended the connection says nothing of a request that had gone and has no reply. */
        if (exchange->state == EXCHANGE_AWAITING && !exchange->method->may_repeat) {
            exchange->outcome.status = GPUTOPK_CONNECTION_LOST;
        }
        end_exchange(exchange);
    }
}

static void close_as(struct channel *channel, gputopk_status status, const char *cause)
{
    if (channel->fd < 0) {
        return;
    }
    blame(channel, status, cause);
    close(channel->fd);
    channel->fd = -1;
    channel->unsent_bytes = 0;
    inbox_clear(&channel->inbox);
    fail_all(channel, &channel->awaiting);
    fail_all(channel, &channel->unsent);
}

void channel_close(struct channel *channel, const char *cause)
{
    close_as(channel, GPUTOPK_CONNECTION_LOST, cause);
}

void channel_withdraw(struct channel *channel, struct exchange *exchange)
{
    bool half_sent = exchange == TAILQ_FIRST(&channel->unsent) && channel->first_sent > 0;
    if (half_sent) {
        blame(channel, GPUTOPK_CONNECTION_LOST, "another request timed out half sent");
    }
    channel->withdrawn += half_sent || exchange->state == EXCHANGE_AWAITING;
    unlink_exchange(channel, exchange);
}

/* ---- Sending ---- */

void channel_post(struct channel *channel, struct exchange *exchange)
{
    if (exchange->request.writer.overflowed) {
        failure_set(&exchange->outcome, GPUTOPK_INTERNAL, "the request is larger than its buffer");
        end_exchange(exchange);
        return;
    }
    if (!channel_is_usable(channel)) {
        failure_set(&exchange->outcome, GPUTOPK_CONNECTION_LOST,
                    "the connection to gpu-topkd at %s has ended", address_format(channel->address).text);
        end_exchange(exchange);
        return;
    }
    exchange->id = channel->next_id;
    channel->next_id = (channel->next_id + 1) % PROTO_NO_ID;
    encode_id(&exchange->request, exchange->id);
    exchange->state = EXCHANGE_UNSENT;
    channel->unsent_bytes += exchange->request.writer.size;
    TAILQ_INSERT_TAIL(&channel->unsent, exchange, link);
}

/* Lists the unsent fragments, and returns their size. A request with a descriptor can only come first, since
 * the descriptor goes with a send's first byte. */
static size_t gather(const struct channel *channel, struct msghdr *message)
{
    size_t size = 0;
    size_t skip = channel->first_sent;
    const struct exchange *exchange;
    TAILQ_FOREACH (exchange, &channel->unsent, link) {
        const struct outgoing *request = &exchange->request;
        if (size > 0 && (request->descriptor >= 0 ||
                         message->msg_iovlen + request->writer.fragment_count > FRAGMENTS_PER_SEND)) {
            break;
        }
        for (unsigned i = 0; i < request->writer.fragment_count; i++) {
            struct iovec fragment = request->writer.fragments[i];
            if (skip >= fragment.iov_len) {
                skip -= fragment.iov_len;
                continue;
            }
            message->msg_iov[message->msg_iovlen++] =
                (struct iovec){(char *)fragment.iov_base + skip, fragment.iov_len - skip};
            size += fragment.iov_len - skip;
            skip = 0;
        }
    }
    return size;
}

static void mark_sent(struct channel *channel, size_t size)
{
    channel->first_sent += size;
    struct exchange *first;
    while ((first = TAILQ_FIRST(&channel->unsent)) && channel->first_sent >= first->request.writer.size) {
        channel->first_sent -= first->request.writer.size;
        channel->unsent_bytes -= first->request.writer.size;
        TAILQ_REMOVE(&channel->unsent, first, link);
        TAILQ_INSERT_TAIL(&channel->awaiting, first, link);
        first->state = EXCHANGE_AWAITING;
    }
}

/* Returns whether the socket took all that it was offered. */
static bool send_some(struct channel *channel)
{
    struct iovec fragments[FRAGMENTS_PER_SEND];
    struct msghdr message = {.msg_iov = fragments};
    size_t size = gather(channel, &message);

    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {0};
    int descriptor = TAILQ_FIRST(&channel->unsent)->request.descriptor;
    if (descriptor >= 0 && channel->first_sent == 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(sizeof descriptor);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(header), &descriptor, sizeof descriptor);
    }

    ssize_t sent = sendmsg(channel->fd, &message, MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0) {
        mark_sent(channel, (size_t)sent);
        return (size_t)sent == size;
    }
    if (errno != EAGAIN && errno != EINTR) {
        /* If the daemon has hung up, its reason may still be waiting to be read. */
        if (errno != EPIPE && errno != ECONNRESET) {
            blame(channel, GPUTOPK_CONNECTION_LOST, error_describe(errno).text);
        }
        stop_sending(channel);
    }
    return false;
}

/* ---- Receiving ---- */

/* Replies come nearly in order, so the search is short. A request can be refused before its last byte. */
static struct exchange *find_exchange(const struct channel *channel, const struct answer *answer)
{
    struct exchange *exchange;
    TAILQ_FOREACH (exchange, &channel->awaiting, link) {
        if (exchange->id == answer->id) {
            return exchange;
        }
    }
    exchange = TAILQ_FIRST(&channel->unsent);
    return exchange && exchange->id == answer->id && answer->error.bytes ? exchange : NULL;
}

/* Whether a failure says that the daemon is going, or that it may discard whatever we send next. */
static bool retires(gputopk_status status)
{
    return status == GPUTOPK_UNAVAILABLE || status == GPUTOPK_TOO_LARGE || status == GPUTOPK_PROTOCOL_ERROR;
}

static void deliver(struct channel *channel, struct exchange *exchange, const struct answer *answer)
{
    unlink_exchange(channel, exchange);
    exchange->outcome.status = GPUTOPK_OK;
    if (answer->error.bytes) {
        answer_failure(answer->error, &exchange->outcome);
    } else if (exchange->method->read_result) {
        exchange->outcome.status =
            exchange->method->read_result(exchange->context, answer->result, &exchange->outcome);
    }
    channel->retiring |= retires(exchange->outcome.status);
    end_exchange(exchange);
}

static gputopk_status dispatch(struct channel *channel, struct span message, struct failure *failure)
{
    struct answer answer;
    gputopk_status status = answer_open(message, &answer, failure);
    if (status || answer.is_notice) {
        return status;
    }
    struct exchange *exchange = find_exchange(channel, &answer);
    if (exchange) {
        deliver(channel, exchange, &answer);
    } else if (answer.id == PROTO_NO_ID && answer.error.bytes) {
        answer_failure(answer.error, failure);
        blame(channel, failure->status, failure->text);
        stop_sending(channel);
    } else if (channel->withdrawn > 0) {
        channel->withdrawn--;
        channel->retiring |= answer.error.bytes && retires(answer_failure(answer.error, failure));
    } else {
        return failure_set(failure, GPUTOPK_PROTOCOL_ERROR, "a reply came for no request of ours");
    }
    return GPUTOPK_OK;
}

static gputopk_status dispatch_all(struct channel *channel, struct failure *failure)
{
    struct span message;
    enum answer_progress progress;
    while ((progress = inbox_take(&channel->inbox, &message)) == ANSWER_WHOLE) {
        gputopk_status status = dispatch(channel, message, failure);
        if (status) {
            return status;
        }
    }
    if (progress == ANSWER_MALFORMED) {
        return failure_set(failure, GPUTOPK_PROTOCOL_ERROR, "the peer does not speak MessagePack-RPC");
    }
    inbox_trim(&channel->inbox);
    return GPUTOPK_OK;
}

/* Returns false if nothing had come. */
static bool receive_some(struct channel *channel, int flags)
{
    size_t size;
    uint8_t *room = inbox_reserve(&channel->inbox, &size);
    if (!room) {
        close_as(channel, GPUTOPK_NO_MEMORY, "no memory for a reply");
        return true;
    }
    ssize_t received = recv(channel->fd, room, size, flags);
    if (received > 0) {
        inbox_commit(&channel->inbox, (size_t)received);
        struct failure failure;
        if (dispatch_all(channel, &failure)) {
            close_as(channel, failure.status, failure.text);
        }
    } else if (received == 0) {
        channel_close(channel, "the daemon closed it");
    } else if (errno == EAGAIN || errno == EINTR) {
        return false;
    } else {
        channel_close(channel, error_describe(errno).text);
    }
    return true;
}

/* ---- Waiting ---- */

/* Returns false if nothing came while it polled. */
static bool spin(struct channel *channel, int64_t deadline)
{
    int64_t until = deadline_earlier(deadline, deadline_now() + channel->spin_ns);
    while (!deadline_passed(until)) {
        if (receive_some(channel, MSG_DONTWAIT)) {
            return true;
        }
    }
    return false;
}

void channel_step(struct channel *channel, int64_t deadline)
{
    if (has_bytes_to_send(channel) && send_some(channel)) {
        return;
    }
    bool sending = has_bytes_to_send(channel);
    if (!sending && channel->retiring && !channel->shut) {
        stop_sending(channel);
    }
    if (!sending && channel->spin_ns > 0 && spin(channel, deadline)) {
        return;
    }
    if (!sending && deadline == DEADLINE_NEVER) {
        receive_some(channel, 0); /* one system call, where polling would take two */
        return;
    }
    struct pollfd watch = {.fd = channel->fd, .events = sending ? POLLIN | POLLOUT : POLLIN};
    struct timespec left = deadline == DEADLINE_NEVER ? (struct timespec){0} : deadline_left(deadline);
    if (ppoll(&watch, 1, deadline == DEADLINE_NEVER ? NULL : &left, NULL) < 0 && errno != EINTR) {
        channel_close(channel, error_describe(errno).text);
    } else if (watch.revents & ~POLLOUT) {
        receive_some(channel, MSG_DONTWAIT);
    }
}

gputopk_status channel_await(struct channel *channel, struct exchange *exchange, int64_t deadline,
                             struct failure *failure)
{
    while (exchange->state != EXCHANGE_ENDED) {
        channel_step(channel, deadline);
        if (exchange->state != EXCHANGE_ENDED && deadline_passed(deadline)) {
            channel_withdraw(channel, exchange);
            return channel_timed_out(channel, failure);
        }
    }
    if (exchange->outcome.status) {
        *failure = exchange->outcome;
    }
    return exchange->outcome.status;
}

gputopk_status channel_call(struct channel *channel, struct exchange *exchange, int64_t deadline,
                            struct failure *failure)
{
    channel_post(channel, exchange);
    return channel_await(channel, exchange, deadline, failure);
}

static gputopk_status step_while(bool (*condition)(const struct channel *), struct channel *channel,
                                 int64_t deadline, struct failure *failure)
{
    while (condition(channel)) {
        channel_step(channel, deadline);
        if (condition(channel) && deadline_passed(deadline)) {
            return channel_timed_out(channel, failure);
        }
    }
    return GPUTOPK_OK;
}

gputopk_status channel_finish(struct channel *channel, int64_t deadline, struct failure *failure)
{
    gputopk_status status = step_while(channel_is_busy, channel, deadline, failure);
    if (status == GPUTOPK_OK) {
        channel_close(channel, "it was retired");
    }
    return status;
}

gputopk_status channel_await_end(struct channel *channel, int64_t deadline, struct failure *failure)
{
    return step_while(is_open, channel, deadline, failure);
}

gputopk_status channel_flush(struct channel *channel, int64_t deadline, struct failure *failure)
{
    return step_while(has_bytes_to_send, channel, deadline, failure);
}
