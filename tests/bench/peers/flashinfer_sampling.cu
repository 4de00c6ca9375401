/* FlashInfer's sampling from logits, with small kernels in place of the PyTorch calls between its own. */
#include <flashinfer/sampling.cuh>

/* DrawCall in sampling_peers.py mirrors this struct. */
struct draw_call {
    void *logits;
    const int32_t *tokens; /* for logits that a top-k has listed, their indices; else NULL */
    float *widened;        /* room for the logits as float32 */
    float *probabilities;  /* and as much again */
    bool *valid;
    int32_t *drawn;
    int64_t rows;
    int64_t n;
    int64_t element_size; /* 4 for float32, 2 for bfloat16 */
    double top_p;
    uint64_t seed;
    cudaStream_t stream;
};

namespace
{

using namespace flashinfer::sampling;

__global__ void widen(const uint2 *quads, float4 *widened, size_t count)
{
    size_t i = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    if (i < count) {
        uint2 quad = quads[i];
        widened[i] = {__uint_as_float(quad.x << 16), __uint_as_float(quad.x & 0xffff0000),
                      __uint_as_float(quad.y << 16), __uint_as_float(quad.y & 0xffff0000)};
    }
}

/* A warp for each row of up to 64. */
template <typename T>
__global__ void short_softmax(const T *logits, float *probabilities, uint32_t n)
{
    const uint32_t first = blockIdx.x * n + threadIdx.x;
    const float one = threadIdx.x < n ? float(logits[first]) : -INFINITY;
    const float other = threadIdx.x + 32 < n ? float(logits[first + 32]) : -INFINITY;
    const auto warp = cooperative_groups::tiled_partition<32>(cooperative_groups::this_thread_block());
    float top = fmaxf(one, other);
    for (int distance = 16; distance; distance /= 2) {
        top = fmaxf(top, warp.shfl_xor(top, distance));
    }
    float total = __expf(one - top) + __expf(other - top);
    for (int distance = 16; distance; distance /= 2) {
        total += warp.shfl_xor(total, distance);
    }
    for (uint32_t i = 0; threadIdx.x + i < n; i += 32) {
        probabilities[first + i] = __expf((i ? other : one) - top) / total;
    }
}

__global__ void look_up(int32_t *drawn, const int32_t *tokens, uint32_t n)
{
    drawn[blockIdx.x] = tokens[blockIdx.x * n + drawn[blockIdx.x]];
}

cudaError_t softmax(const draw_call &call)
{
    const size_t count = call.rows * call.n;
    float *logits = static_cast<float *>(call.logits);
    if (call.tokens ? call.n > 64 : call.element_size == 2 && count % 4) {
        return cudaErrorNotSupported;
    }
    if (call.tokens && call.element_size == 2) {
        short_softmax<<<call.rows, 32, 0, call.stream>>>(static_cast<nv_bfloat16 *>(call.logits),
                                                         call.probabilities, call.n);
        return cudaSuccess;
    }
    if (call.tokens) {
        short_softmax<<<call.rows, 32, 0, call.stream>>>(logits, call.probabilities, call.n);
        return cudaSuccess;
    }
    if (call.element_size == 2) {
        logits = call.widened;
        widen<<<(count / 4 + 255) / 256, 256, 0, call.stream>>>(
            static_cast<uint2 *>(call.logits), reinterpret_cast<float4 *>(logits), count / 4);
    }
    return OnlineSoftmax<float>(logits, call.probabilities, call.rows, call.n, nullptr, 1, nullptr, 0, true,
                                call.stream);
}

} // namespace

/* Gives NULL or the name of a CUDA error. */
extern "C" const char *peer_draw(const draw_call *call)
{
    cudaError_t error = softmax(*call);
    if (!error) {
        error = TopPSamplingFromProb<float, int32_t>(call->probabilities, call->drawn, call->valid, nullptr,
                                                     nullptr, call->rows, call->top_p, call->n, false,
                                                     nullptr, call->seed, nullptr, 0, call->stream);
    }
    if (!error && call->tokens) {
        look_up<<<call->rows, 1, 0, call->stream>>>(call->drawn, call->tokens, call->n);
    }
    error = error ? error : cudaGetLastError();
    return error ? cudaGetErrorName(error) : nullptr;
}
