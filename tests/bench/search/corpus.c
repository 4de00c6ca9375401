#include "tests/bench/search/corpus.h"

#include "kernels/search/codes.h"
#include "tests/support/oracle.h"
#include "tests/support/rng.h"

#include <err.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { SEGMENT_BYTES = 128 << 20, STEP = 16 * SEARCH_GRANULE, THREADS = 16, NORMALS = 1 << 16 };

static float normals[NORMALS]; /* looking one up is many times as fast as drawing it */

void check_cuda(cudaError_t error)
{
    if (error) {
        errx(1, "%s", cudaGetErrorString(error));
    }
}

void *allocate_pinned(int64_t count, size_t size)
{
    void *memory;
    check_cuda(cudaMallocHost(&memory, (size_t)count * size));
    return memory;
}

static void *allocate_on_gpu(int64_t count, size_t size)
{
    void *memory;
    check_cuda(cudaMalloc(&memory, (size_t)count * size));
    return memory;
}

static int64_t least(int64_t one, int64_t other)
{
    return one < other ? one : other;
}

static void draw_normals(void)
{
    struct rng rng = {1};
    for (size_t i = 0; i < NORMALS; i += 2) {
        double radius = sqrt(-2 * log(((double)i + 1) / NORMALS));
        normals[i] = (float)(radius * cos((double)(rng_next(&rng) >> 11) * 0x1p-52 * M_PI));
        normals[i + 1] = -normals[i];
    }
}

static void add_normals(struct rng rng, float weight, uint32_t count, float *to)
{
    uint64_t bits = 0;
    for (uint32_t j = 0; j < count; j++) {
        bits = j % 4 ? bits / NORMALS : rng_next(&rng);
        to[j] += weight * normals[bits % NORMALS];
    }
}

/* The queries are the first vectors, and the rows come after them. */
static void draw_vectors(const struct corpus_spec *spec, int64_t first, int64_t count, float *to)
{
    size_t size = (size_t)count * spec->dimension * sizeof *to;
    if (spec->file) {
        memcpy(to, spec->file + first * spec->dimension, size);
        return;
    }
    memset(to, 0, size);
    for (int64_t i = 0; i < count; i++, to += spec->dimension) {
        struct rng rng = {(uint64_t)(first + i)};
        add_normals((struct rng){rng_next(&rng)}, spec->clusters ? spec->spread : 1, spec->dimension, to);
        if (spec->clusters) {
            add_normals((struct rng){rng_next(&rng) % spec->clusters}, 1, spec->dimension, to);
        }
        float square = 0;
        for (uint32_t j = 0; j < spec->dimension; j++) {
            square += to[j] * to[j];
        }
        float stretch = 1 / sqrtf(square);
        for (uint32_t j = 0; j < spec->dimension; j++) {
            to[j] *= stretch;
        }
    }
}

static void upload(const void *array, int64_t first, const void *from, int64_t count, size_t size)
{
    check_cuda(cudaMemcpyAsync((char *)array + (size_t)first * size, from, (size_t)count * size,
                               cudaMemcpyDefault, cudaStreamPerThread));
    check_cuda(cudaStreamSynchronize(cudaStreamPerThread));
}

struct filler {
    pthread_t thread;
    const struct corpus *corpus;
    int64_t number;
};

/* Fills one in every THREADS steps of rows. */
static void *fill(void *argument)
{
    const struct filler *filler = argument;
    const struct corpus *corpus = filler->corpus;
    const struct search_job *job = &corpus->job;
    size_t row_size = job->space.dimension * sizeof(float), granule_size = search_granule_size(&job->space);
    float *vectors = oracle_allocate(STEP, row_size);
    void *codes = oracle_allocate(STEP / SEARCH_GRANULE, granule_size);
    int64_t ids[STEP], values[STEP], capacity = job->segments[0].capacity;
    for (int64_t first = filler->number * STEP; first < corpus->spec.rows; first += (int64_t)THREADS * STEP) {
        const struct search_segment *segment = &job->segments[first / capacity];
        int64_t row = first % capacity, count = least(STEP, segment->rows - row);
        struct rng rng = {(uint64_t)first};
        for (int64_t i = 0; i < count; i++) {
            ids[i] = first + i;
            values[i] = rng_between(&rng, 0, CORPUS_VALUES - 1);
        }
        draw_vectors(&corpus->spec, CORPUS_QUERIES + first, count, vectors);
        search_encode(&job->space, job->centre, vectors, 0, count, codes);
        upload(segment->vectors, row, vectors, count, row_size);
        upload(segment->codes, row / SEARCH_GRANULE, codes, (count - 1) / SEARCH_GRANULE + 1, granule_size);
        upload(segment->columns, row, ids, count, sizeof *ids);
        upload(segment->columns, capacity + row, values, count, sizeof *values);
    }
    free(vectors);
    free(codes);
    return NULL;
}

static void make_segments(struct search_job *job, int64_t rows, bool pins_vectors)
{
    size_t row_size = job->space.dimension * sizeof(float);
    int64_t capacity = SEGMENT_BYTES / (int64_t)row_size / STEP * STEP;
    job->segment_count = (rows - 1) / capacity + 1;
    job->granules = (rows - 1) / SEARCH_GRANULE + 1;
    struct search_segment *segments = allocate_pinned(job->segment_count, sizeof *segments);
    for (int64_t i = 0; i < job->segment_count; i++) {
        uint64_t *ends = allocate_on_gpu(capacity, sizeof *ends);
        check_cuda(cudaMemset(ends, 0xff, (size_t)capacity * sizeof *ends));
        segments[i] = (struct search_segment){
            .vectors = (pins_vectors ? allocate_pinned : allocate_on_gpu)(capacity, row_size),
            .codes = allocate_on_gpu(capacity / SEARCH_GRANULE, search_granule_size(&job->space)),
            .columns = allocate_on_gpu(2 * capacity, sizeof(int64_t)),
            .ends = ends,
            .rows = least(capacity, rows - i * capacity),
            .capacity = capacity};
    }
    job->segments = segments;
}

static const float *find_centre(const struct corpus *corpus)
{
    uint32_t dimension = corpus->spec.dimension;
    int64_t count = least(STEP, corpus->spec.rows);
    float *vectors = oracle_allocate(count * dimension, sizeof *vectors);
    float *centre = allocate_pinned(dimension, sizeof *centre);
    const void *sample[STEP];
    draw_vectors(&corpus->spec, CORPUS_QUERIES, count, vectors);
    for (int64_t i = 0; i < count; i++) {
        sample[i] = vectors + i * dimension;
    }
    search_find_centre(&corpus->job.space, sample, (size_t)count, centre);
    free(vectors);
    return centre;
}

void corpus_make(struct corpus *corpus, struct corpus_spec spec)
{
    draw_normals();
    *corpus = (struct corpus){spec,
                              {.space = {spec.dimension, spec.metric, GPUTOPK_FLOAT32}},
                              allocate_pinned(CORPUS_QUERIES, spec.dimension * sizeof(float))};
    draw_vectors(&spec, 0, CORPUS_QUERIES, corpus->queries);
    corpus->job.centre = find_centre(corpus);
    make_segments(&corpus->job, spec.rows, spec.pins_vectors);
    struct filler fillers[THREADS];
    for (int64_t i = 0; i < THREADS; i++) {
        fillers[i] = (struct filler){.corpus = corpus, .number = i};
        if (pthread_create(&fillers[i].thread, NULL, fill, &fillers[i])) {
            errx(1, "cannot start a thread");
        }
    }
    for (int64_t i = 0; i < THREADS; i++) {
        pthread_join(fillers[i].thread, NULL);
    }
    check_cuda(cudaDeviceSynchronize());
}

void corpus_free(struct corpus *corpus)
{
    const struct search_job *job = &corpus->job;
    for (int64_t i = 0; i < job->segment_count; i++) {
        check_cuda((corpus->spec.pins_vectors ? cudaFreeHost : cudaFree)((void *)job->segments[i].vectors));
        check_cuda(cudaFree((void *)job->segments[i].codes));
        check_cuda(cudaFree((void *)job->segments[i].columns));
        check_cuda(cudaFree((void *)job->segments[i].ends));
    }
    check_cuda(cudaFreeHost((void *)job->segments));
    check_cuda(cudaFreeHost((void *)job->centre));
    check_cuda(cudaFreeHost(corpus->queries));
}
