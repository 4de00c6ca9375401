/* CUB's DeviceBatchedTopK and DeviceTopK. */
#define CUB_DISABLE_TOPK_UNSUPPORTED_ARCH_ASSERT

#include "peer.cuh"

#include <cub/device/device_batched_topk.cuh>
#include <cub/device/device_topk.cuh>
#include <cuda/argument>
#include <cuda/iterator>

namespace
{

namespace execution = cuda::execution;

constexpr int64_t MAX_SEGMENT = int64_t{1} << 21;

template <typename T>
auto rows_of(void *first, int64_t stride)
{
    return cuda::make_strided_iterator(cuda::make_counting_iterator(static_cast<T *>(first)), stride);
}

template <typename T, typename Size, typename K, typename Requirements>
cudaError_t batched(peer_call *call, Size n, K k, Requirements requirements)
{
    return cub::DeviceBatchedTopK::MaxPairs(
        call->scratch, call->scratch_size, rows_of<const T>(call->data, call->n),
        rows_of<T>(call->values, call->k),
        cuda::make_constant_iterator(cuda::make_counting_iterator(int32_t{0})),
        rows_of<int32_t>(call->indices, call->k), n, k, cuda::args::immediate{call->rows},
        cuda::std::execution::env{requirements, cuda::stream_ref{call->stream}});
}

template <typename T, typename Requirements>
cudaError_t batched_any_size(peer_call *call, Requirements requirements)
{
    if (call->n > MAX_SEGMENT) {
        return cudaErrorNotSupported;
    }
    constexpr auto bounds = cuda::args::bounds<int64_t{1}, MAX_SEGMENT>();
    return batched<T>(call, cuda::args::immediate{call->n, bounds}, cuda::args::immediate{call->k, bounds},
                      requirements);
}

auto any_tie()
{
    return execution::require(execution::determinism::not_guaranteed, execution::tie_break::unspecified,
                              execution::output_ordering::unsorted);
}

template <typename T>
cudaError_t batched_any_tie(peer_call *call)
{
    return batched_any_size<T>(call, any_tie());
}

template <typename T>
cudaError_t batched_smaller_index(peer_call *call)
{
    return batched_any_size<T>(call, execution::require(execution::determinism::gpu_to_gpu,
                                                        execution::tie_break::prefer_smaller_index,
                                                        execution::output_ordering::unsorted));
}

/* CUB is at its best on short rows when it knows their sizes at compile time. */
template <typename T, int N, int K>
cudaError_t batched_fixed(peer_call *call)
{
    if (call->n != N || call->k != K) {
        return cudaErrorNotSupported;
    }
    return batched<T>(call, cuda::args::constant<N>{}, cuda::args::constant<K>{}, any_tie());
}

template <typename T>
cudaError_t single_row(peer_call *call)
{
    if (call->rows != 1) {
        return cudaErrorNotSupported;
    }
    auto requirements =
        execution::require(execution::determinism::not_guaranteed, execution::output_ordering::unsorted);
    return cub::DeviceTopK::MaxPairs(call->scratch, call->scratch_size, static_cast<const T *>(call->data),
                                     static_cast<T *>(call->values), cuda::make_counting_iterator(int32_t{0}),
                                     call->indices, static_cast<int32_t>(call->n),
                                     static_cast<int32_t>(call->k),
                                     cuda::std::execution::env{requirements, cuda::stream_ref{call->stream}});
}

cudaError_t unsupported(peer_call *)
{
    return cudaErrorNotSupported;
}

const peer_variant variants[] = {
    {"DeviceBatchedTopK, fixed at 256", batched_fixed<float, 256, 8>, unsupported},
    {"DeviceBatchedTopK, fixed at 4096", batched_fixed<float, 4096, 64>, unsupported},
    {"DeviceBatchedTopK", batched_any_tie<float>, batched_any_tie<nv_bfloat16>},
    {"DeviceBatchedTopK, tie-break", batched_smaller_index<float>, batched_smaller_index<nv_bfloat16>},
    {"DeviceTopK", single_row<float>, single_row<nv_bfloat16>},
};

} // namespace

PEER_EXPORT(variants)
