/* Bringing collections from their files into memory. It blocks, and touches nothing of the loop's. */
#ifndef SERVER_STORE_LOAD_H
#define SERVER_STORE_LOAD_H

#include "server/store/collection.h"

/* A file, and what became of it. */
struct loaded {
    struct collection *collection; /* NULL after a failure */
    struct collection_name name;
    struct failure failure;
};

struct load {
    /* The collections that the store has already, by name. */
    struct collection_name *known;
    size_t known_count;

    /* All the other files. The caller frees the array. */
    struct loaded *files;
    size_t file_count;
    struct failure failure; /* of the folder itself */
};

/* Logs its progress, and each failure. It gives up once the store is stopping. */
void load_files(struct store *store, struct load *load);

#endif
