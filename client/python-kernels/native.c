/* gpu_topk_kernels._native: the kernel library's entries, for gpu_topk's own use.
 *
 * A method is "topk" or "sample", and a job is a dict of its struct's fields, with pointers as integers. The
 * module keeps to Python's stable ABI and knows no array library, so one build serves every release of each.
 * A failure of the kernels is a RuntimeError whose text is "code: message". */
#include <Python.h>

#include <gputopk/kernels.h>

#include <dlfcn.h>
#include <stdbool.h>

enum field_type { WORD, UINT32, REAL, NUMBER }; /* a word is a pointer, or an int64_t that is not negative */

struct field {
    const char *name;
    size_t offset;
    enum field_type type;
};

#define TOPK(member) #member, offsetof(gputopk_job, member)

/* The commonest come first, since a look-up reads the rows in order. */
static const struct field topk_fields[] = {
    {TOPK(data), WORD},
    {TOPK(dtype), UINT32},
    {TOPK(rows), WORD},
    {TOPK(n), WORD},
    {TOPK(k), WORD},
    {TOPK(values), WORD},
    {TOPK(indices), WORD},
    {TOPK(smallest), UINT32},
    {TOPK(magnitude), UINT32},
    {TOPK(tie_break), UINT32},
    {TOPK(ordering), UINT32},
    {TOPK(nan), UINT32},
    {TOPK(threshold), NUMBER},
    {TOPK(index_dtype), UINT32},
    {TOPK(value_dtype), UINT32},
    {TOPK(value_scale), REAL},
    {TOPK(row_stride), WORD},
    {TOPK(ks.data), WORD},
    {TOPK(ks.dtype), UINT32},
    {TOPK(starts.data), WORD},
    {TOPK(starts.dtype), UINT32},
    {TOPK(lengths.data), WORD},
    {TOPK(lengths.dtype), UINT32},
    {TOPK(offsets.data), WORD},
    {TOPK(offsets.dtype), UINT32},
    {TOPK(packed_size), WORD},
    {TOPK(mask), WORD},
    {TOPK(mask_stride), WORD},
    {TOPK(ids), WORD},
    {TOPK(ids_stride), WORD},
    {TOPK(winner_ids), WORD},
    {TOPK(counts), WORD},
    {TOPK(nan_row), WORD},
    {TOPK(logsumexp), WORD},
    {TOPK(pad), UINT32},
    {TOPK(mask_rows.data), WORD},
    {TOPK(mask_rows.dtype), UINT32},
    {TOPK(mask_count), WORD},
    {TOPK(out_offsets.data), WORD},
    {TOPK(out_offsets.dtype), UINT32},
    {TOPK(out_size), WORD},
    {0},
};

#define SAMPLE(member) #member, offsetof(gputopk_sample_job, member)

/* A setting's own name stands for its value. */
/* NOLINTBEGIN(bugprone-macro-parentheses): a member's name cannot have them */
/* clang-format off */
#define SETTING(name)                                                                                        \
    {#name, offsetof(gputopk_sample_job, name.value), NUMBER},                                               \
    {SAMPLE(name.data), WORD}, {SAMPLE(name.dtype), UINT32}, {SAMPLE(name.shared), UINT32}
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

static const struct field sample_fields[] = {
    {SAMPLE(data), WORD},
    {SAMPLE(dtype), UINT32},
    {SAMPLE(rows), WORD},
    {SAMPLE(n), WORD},
    {SAMPLE(indices), WORD},
    {SAMPLE(values), WORD},
    {SAMPLE(logprobs), WORD},
    {SAMPLE(counts), WORD},
    SETTING(seed),
    SETTING(step),
    SETTING(temperature),
    SETTING(k),
    SETTING(top_p),
    SETTING(min_p),
    SETTING(uniform),
    {SAMPLE(row_stride), WORD},
    {SAMPLE(logsumexp), WORD},
    {SAMPLE(tie_break), UINT32},
    {SAMPLE(index_dtype), UINT32},
    {SAMPLE(mask), WORD},
    {SAMPLE(mask_stride), WORD},
    {SAMPLE(mask_rows.data), WORD},
    {SAMPLE(mask_rows.dtype), UINT32},
    {SAMPLE(mask_count), WORD},
    {0},
};

struct job {
    bool samples;
    union {
        gputopk_job topk;
        gputopk_sample_job sample;
    };
};

_Static_assert(sizeof(void *) == sizeof(uint64_t), "pointers are read as words");

static gputopk_number read_number(PyObject *value)
{
    if (PyFloat_Check(value)) {
        return (gputopk_number){GPUTOPK_FLOAT64, {.f64 = PyFloat_AsDouble(value)}};
    }
    int overflow;
    int64_t integer = PyLong_AsLongLongAndOverflow(value, &overflow);
    return overflow ? (gputopk_number){GPUTOPK_UINT64, {.u64 = PyLong_AsUnsignedLongLong(value)}}
                    : (gputopk_number){GPUTOPK_INT64, {.i64 = integer}};
}

/* This and the other functions that return a bool have set an exception when they return false. */
static bool read_field(PyObject *value, enum field_type type, void *place)
{
    switch (type) {
    case WORD:
        memcpy(place, &(uint64_t){PyLong_AsUnsignedLongLong(value)}, sizeof(uint64_t));
        break;
    case UINT32:
        *(uint32_t *)place = (uint32_t)PyLong_AsUnsignedLong(value);
        break;
    case REAL:
        *(double *)place = PyFloat_AsDouble(value);
        break;
    case NUMBER:
        *(gputopk_number *)place = read_number(value);
        break;
    }
    return !PyErr_Occurred();
}

static bool read_job(const char *method, PyObject *dict, struct job *job)
{
    memset(job, 0, sizeof *job);
    job->samples = strcmp(method, "sample") == 0;
    const struct field *fields = job->samples ? sample_fields : topk_fields;
    char *base = job->samples ? (char *)&job->sample : (char *)&job->topk;
    PyObject *key;
    PyObject *value;
    for (Py_ssize_t at = 0; PyDict_Next(dict, &at, &key, &value);) {
        const char *name = PyUnicode_AsUTF8AndSize(key, NULL);
        if (!name) {
            return false;
        }
        const struct field *field = fields;
        while (field->name && strcmp(field->name, name) != 0) {
            field++;
        }
        if (!field->name) {
            PyErr_SetObject(PyExc_KeyError, key);
            return false;
        }
        if (!read_field(value, field->type, base + field->offset)) {
            return false;
        }
    }
    return true;
}

static bool check(gputopk_status status)
{
    if (status) {
        PyErr_Format(PyExc_RuntimeError, "%s: %s", gputopk_status_name(status), gputopk_kernels_error());
    }
    return !status;
}

/* The kernels run on the thread's current device, which need not be the one that holds the arrays. These come
 * from the driver that the arrays' library has loaded. */
static int (*push_context)(void *context);
static int (*pop_context)(void **context);

static bool enter_context(uint64_t context)
{
    void *driver = push_context ? NULL : dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
    if (driver) {
        *(void **)&pop_context = dlsym(driver, "cuCtxPopCurrent_v2");
        *(void **)&push_context = dlsym(driver, "cuCtxPushCurrent_v2");
    }
    if (!push_context || push_context((void *)context)) { /* NOLINT(performance-no-int-to-ptr) */
        PyErr_SetString(PyExc_RuntimeError, "device_error: cannot enter the GPU's context");
        return false;
    }
    return true;
}

static void leave_context(void)
{
    void *context;
    pop_context(&context);
}

static PyObject *run_cpu(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *method;
    PyObject *fields;
    unsigned threads;
    struct job job;
    if (!PyArg_ParseTuple(arguments, "sO!I", &method, &PyDict_Type, &fields, &threads) ||
        !read_job(method, fields, &job)) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread();
    gputopk_status status = job.samples ? gputopk_sample_cpu(&job.sample, 1, sizeof job.sample, threads)
                                        : gputopk_select_cpu(&job.topk, 1, sizeof job.topk, threads);
    PyEval_RestoreThread(state);
    return check(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *scratch_size(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *method;
    PyObject *fields;
    unsigned long long context;
    struct job job;
    if (!PyArg_ParseTuple(arguments, "sO!K", &method, &PyDict_Type, &fields, &context) ||
        !read_job(method, fields, &job) || !enter_context(context)) {
        return NULL;
    }
    size_t size = 0;
    gputopk_status status = job.samples
                                ? gputopk_sample_gpu_scratch_size(&job.sample, 1, sizeof job.sample, &size)
                                : gputopk_gpu_scratch_size(&job.topk, 1, sizeof job.topk, &size);
    leave_context();
    return check(status) ? PyLong_FromSize_t(size) : NULL;
}

static gputopk_status enqueue(const struct job *job, void *scratch, size_t size, void *stream)
{
    return job->samples ? gputopk_sample_gpu(&job->sample, 1, sizeof job->sample, scratch, size, stream)
                        : gputopk_select_gpu(&job->topk, 1, sizeof job->topk, scratch, size, stream);
}

static PyObject *run_gpu(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *method;
    PyObject *fields;
    unsigned long long context;
    unsigned long long stream;
    unsigned long long scratch;
    unsigned long long size;
    struct job job;
    if (!PyArg_ParseTuple(arguments, "sO!KKKK", &method, &PyDict_Type, &fields, &context, &stream, &scratch,
                          &size) ||
        !read_job(method, fields, &job) || !enter_context(context)) {
        return NULL;
    }
    PyThreadState *state = PyEval_SaveThread(); /* a launch waits while the stream's queue is full */
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    gputopk_status status = enqueue(&job, (void *)scratch, size, (void *)stream);
    leave_context();
    PyEval_RestoreThread(state);
    return check(status) ? Py_NewRef(Py_None) : NULL;
}

static PyMethodDef functions[] = {
    {"run_cpu", run_cpu, METH_VARARGS, "(method, job, threads)"},
    {"scratch_size", scratch_size, METH_VARARGS, "(method, job, context)"},
    {"run_gpu", run_gpu, METH_VARARGS, "(method, job, context, stream, scratch, scratch_size)"},
    {0},
};

PyMODINIT_FUNC PyInit__native(void); /* NOLINT(bugprone-reserved-identifier): Python chooses the name */

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "_native", .m_methods = functions};
    PyObject *module = PyModule_Create(&definition);
    if (module && PyModule_AddStringConstant(module, "version", GPUTOPK_VERSION) < 0) {
        Py_CLEAR(module);
    }
    return module;
}
