/* What the user has said about a text table. Whatever is zero is worked out from the text. */
#ifndef CLI_INPUT_DIALECT_H
#define CLI_INPUT_DIALECT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum header_choice { HEADER_GUESS, HEADER_PRESENT, HEADER_ABSENT };

struct dialect {
    const char *encoding; /* for a file with no byte-order mark */
    const char *column;   /* the one column to read; NULL reads all */
    size_t first_line;    /* the lines to read, counted from 1 */
    size_t last_line;
    enum header_choice header; /* about the first line read; unused with `column` */
    uint32_t dtype;
    char delimiter;     /* as table_split() takes it */
    char decimal;       /* '.' or ',' */
    bool holds_vectors; /* changes only the advice: its command has no --column, and takes no empty cell */
    bool may_be_blank;  /* a file with no text holds no numbers, and is no error */
};

#endif
