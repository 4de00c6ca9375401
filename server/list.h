/* An intrusive, circular, doubly linked list. A head and a link are the same struct, and a link that is on no
 * list points to itself. */
#ifndef SERVER_LIST_H
#define SERVER_LIST_H

#include <stdbool.h>
#include <stddef.h>

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

/* The body may remove `link`, but no other. */
#define LIST_EACH(link, head)                                                                                \
    for (struct list * (link) = (head)->next, *link##_after = (link)->next; (link) != (head);                \
         (link) = link##_after, link##_after = (link)->next)

struct list {
    struct list *next;
    struct list *previous;
};

static inline void list_init(struct list *list)
{
    list->next = list;
    list->previous = list;
}

static inline bool list_is_empty(const struct list *list)
{
    return list->next == list;
}

static inline void list_append(struct list *head, struct list *link)
{
    link->next = head;
    link->previous = head->previous;
    head->previous->next = link;
    head->previous = link;
}

/* Harmless on a link that is on no list. */
static inline void list_remove(struct list *link)
{
    link->previous->next = link->next;
    link->next->previous = link->previous;
    list_init(link);
}

/* Moves every link of `from` to `to`, which need not be initialised. */
static inline void list_move(struct list *from, struct list *to)
{
    list_append(from, to);
    list_remove(from);
}

#endif
