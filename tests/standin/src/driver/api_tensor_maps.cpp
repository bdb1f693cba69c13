// Tensor maps, under the rules that cuda.h lists.
#include "driver/state.h"
#include "machine/tensor_map.h"

using namespace standin;

namespace {

static_assert(sizeof(TensorMap) <= sizeof(CUtensorMap));

// 0 for the packed types, which sm_90 lacks.
u32 element_size(CUtensorMapDataType type) {
    switch (type) {
    case CU_TENSOR_MAP_DATA_TYPE_UINT8: return 1;
    case CU_TENSOR_MAP_DATA_TYPE_UINT16:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT16:
    case CU_TENSOR_MAP_DATA_TYPE_BFLOAT16: return 2;
    case CU_TENSOR_MAP_DATA_TYPE_UINT64:
    case CU_TENSOR_MAP_DATA_TYPE_INT64:
    case CU_TENSOR_MAP_DATA_TYPE_FLOAT64: return 8;
    default: return u32(type) <= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32_FTZ ? 4 : 0;
    }
}

bool is_aligned(const void* pointer, u64 alignment) {
    return pointer && reinterpret_cast<u64>(pointer) % alignment == 0;
}

}  // namespace

CUresult cuTensorMapEncodeTiled(CUtensorMap* out, CUtensorMapDataType type, cuuint32_t rank, void* address,
                                const cuuint64_t* lengths, const cuuint64_t* strides, const cuuint32_t* box,
                                const cuuint32_t* steps, CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
    return call_in_context([&](Context&) {
        check(settings().architecture.number >= 90, CUDA_ERROR_NOT_SUPPORTED);
        u32 size = element_size(type);
        check(is_aligned(out, 64) && is_aligned(address, 16) && size && rank >= 1 && rank <= max_tensor_rank);
        check(lengths && (strides || rank == 1) && box && steps);
        check(u32(interleave) <= CU_TENSOR_MAP_INTERLEAVE_32B && u32(swizzle) <= CU_TENSOR_MAP_SWIZZLE_128B);
        check(u32(promotion) <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
        check(u32(fill) <= (type >= CU_TENSOR_MAP_DATA_TYPE_FLOAT16 ? 1 : 0));
        check(interleave == CU_TENSOR_MAP_INTERLEAVE_NONE, CUDA_ERROR_NOT_SUPPORTED);

        TensorMap map{TensorMap::encoded, reinterpret_cast<u64>(address), {size}, {}, {}, {}, u8(rank),
                      u8(swizzle ? 16 << swizzle : 0), bool(fill), type >= CU_TENSOR_MAP_DATA_TYPE_TFLOAT32};
        for (u32 axis = 0; axis < rank; axis++) {
            check(lengths[axis] >= 1 && lengths[axis] <= u64(1) << 31);
            check(box[axis] >= 1 && box[axis] <= 256 && steps[axis] >= 1 && steps[axis] <= 8);
            check(axis == 0 || (strides[axis - 1] % 16 == 0 && strides[axis - 1] < u64(1) << 40));
            if (axis) map.strides[axis] = strides[axis - 1];
            map.lengths[axis] = lengths[axis];
            map.box[axis] = box[axis];
            map.steps[axis] = axis ? steps[axis] : 1;
        }
        check(box[0] * size % 16 == 0 && (!swizzle || box[0] * size <= map.swizzle_bytes));
        // Its pointer type promises an alignment that callers need not give.
        void* bytes = out;
        std::memcpy(std::memset(bytes, 0, sizeof *out), &map, sizeof map);
    });
}

CUresult cuTensorMapReplaceAddress(CUtensorMap* encoded, void* address) {
    return call_in_context([&](Context&) {
        check(is_aligned(encoded, 64) && is_aligned(address, 16));
        TensorMap& map = *reinterpret_cast<TensorMap*>(encoded);
        check(map.signature == TensorMap::encoded);
        map.address = reinterpret_cast<u64>(address);
    });
}
