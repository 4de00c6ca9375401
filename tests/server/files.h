/* Files for a test, which runs in a process of its own. */
#ifndef TESTS_SERVER_FILES_H
#define TESTS_SERVER_FILES_H

/* Moves to a new, empty folder; and removes it. */
void files_enter(void);
void files_leave(void);

/* Removes a folder and all that is in it, if it is there. */
void files_remove(const char *path);

/* Writes a file that only its owner can read, making any folders that lead to it. */
void files_write(const char *path, const char *text);

/* The start of a text file, until the next call. */
const char *files_read(const char *path);

#endif
