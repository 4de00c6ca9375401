/* Making vectors ready to be searched. All of it runs on the host, on any thread, and allocates nothing. */
#ifndef KERNELS_SEARCH_CODES_H
#define KERNELS_SEARCH_CODES_H

#include "kernels/search/job.h"

/* Rounds `count` rows of float16, bfloat16, float32 or float64 to float32, and then to the space's dtype.
 * Returns the first row that then holds a NaN or an infinity, or under cosine only zeros; or else -1. `from`
 * need not be aligned, and may change meanwhile: what is judged is what was stored. */
int64_t search_import(const struct search_space *space, const void *from, uint32_t from_dtype, int64_t count,
                      void *to);

/* Codes are taken about a centre, of `dimension` floats. Any centre is correct, but one in the midst of the
 * vectors leaves fewer of them to be scored exactly. This finds one from a sample of 1 or more stored rows.
 */
void search_find_centre(const struct search_space *space, const void *const *sample, size_t count,
                        float *centre);

/* Whether `fresh`, which was found from this sample, is enough better than `centre` to be worth new codes. */
bool search_centre_has_drifted(const struct search_space *space, const void *const *sample, size_t count,
                               const float *centre, const float *fresh);

/* The bytes of codes for SEARCH_GRANULE rows, a multiple of 16. A segment's granules lie end to end. */
size_t search_granule_size(const struct search_space *space);

/* Makes the codes of a segment's rows from `first` on, given the starts of its two arrays. It writes only to
 * those rows' granules, whose other rows before `first` have been coded, and whose bytes may otherwise be
 * anything, such as the codes of rows that were withdrawn. */
void search_encode(const struct search_space *space, const float *centre, const void *vectors, int64_t first,
                   int64_t count, void *codes);

#endif
