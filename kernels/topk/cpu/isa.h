/* The loops that are compiled once for each instruction set. All versions give the same results. */
#ifndef KERNELS_TOPK_CPU_ISA_H
#define KERNELS_TOPK_CPU_ISA_H

#include "kernels/common/order.h"
#include "kernels/common/weight.h"

enum {
    ISA_LINE_BYTES = 64,
    ISA_BLOCK = 64,      /* elements, one for each bit of a word of hits */
    ISA_MAX_BLOCKS = 64, /* one for each bit of a summary */
    ISA_SHORT_ROW = 64,  /* elements, so that an index fits in any lane */
};

/* As many short rows as a line has elements, or fewer, with 1 <= k <= n <= ISA_SHORT_ROW. */
struct isa_rows {
    const void *data;
    int64_t stride;
    int64_t count;
    int64_t n;
    int64_t k;
};

/* A stratified sample: one line out of every `step`, dealt in turn to `group_lines` lines of maxima. Each
 * element of those lines is the maximum of one group. */
struct isa_sample {
    const void *data;
    int64_t lines; /* in the sample */
    int64_t step;  /* a power of two */
    int64_t group_lines;
    /* If set, gives a bit for each element of a line of the data: 0 leaves that element out. */
    uint64_t (*allowed)(const struct isa_sample *sample, int64_t line);
};

/* What is known of the logits that have been read. */
struct isa_peak {
    float top; /* the greatest, NaNs aside */
    bool has_nan;
};

struct isa_tally {
    uint64_t weight;
    uint32_t count;
};

/* Maxima are ranks in the element's width with the top bit flipped, since vectors compare signed numbers. */
struct isa {
    const char *name;

    /* Finds the elements whose rank is `least` or more, in 1 to ISA_MAX_BLOCKS whole blocks. Returns a bit
     * for each block that may have one, and sets `hits` for those blocks only. */
    uint64_t (*find)(const struct order *order, uint64_t least, const void *data, int blocks, uint64_t *hits,
                     size_t size);

    /* Writes the maxima of a sample's groups. */
    void (*find_maxima)(const struct order *order, const struct isa_sample *sample, void *maxima,
                        size_t size);

    /* Returns a rank that `wanted` of the maxima reach and, ties aside, few more. There are that many. */
    uint64_t (*bisect)(const void *maxima, int64_t lines, int64_t wanted, size_t size);

    /* Writes k lines of winners, best first, with ties by rising index. Element r of each is an index in row
     * r. */
    void (*rank_rows)(const struct order *order, const struct isa_rows *rows, void *winners, size_t size);

    /* Writes whole blocks of floats as float32, and updates `peak`. An element whose bit in `allowed` is 0
     * counts as -inf, and a NaN is written as that. */
    void (*widen)(const void *data, uint32_t dtype, const uint64_t *allowed, int64_t blocks, float *logits,
                  struct isa_peak *peak);

    /* Writes the weights of whole blocks of logits, and returns their sum. */
    uint64_t (*weigh)(struct weigher weigher, const float *logits, int64_t blocks, uint64_t *weights);

    /* Sums up those of them that are `least` or more. With no `weights`, it only counts. */
    struct isa_tally (*tally)(const float *logits, const uint64_t *weights, int64_t blocks, float least);
};

enum isa_level { ISA_PORTABLE, ISA_AVX2, ISA_AVX512, ISA_LEVELS };

/* The loops of one level, or NULL if this processor cannot run them. */
const struct isa *isa_at(enum isa_level level);

const struct isa *isa_best(void);

/* Which line of the data is line `index` of a sample. Its place in its stratum is scrambled, so that no
 * period in the data can follow it. */
static inline int64_t isa_sampled_line(const struct isa_sample *sample, int64_t index)
{
    uint64_t scrambled = (uint64_t)(index + 1) * 0x9e3779b97f4a7c15 >> 40;
    return index * sample->step + ((int64_t)scrambled & (sample->step - 1));
}

extern const struct isa isa_portable, isa_avx2, isa_avx512; /* for isa.c */

#endif
