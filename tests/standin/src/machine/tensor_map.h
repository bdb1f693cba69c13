// A tensor map: what cuTensorMapEncodeTiled writes and a bulk copy reads. A GPU's own encoding is not public.
#pragma once

#include "ptx/types.h"

namespace standin {

constexpr u32 max_tensor_rank = 5;

// Dimensions go from the innermost outward.
struct TensorMap {
    static constexpr u64 encoded = 0x70614D726F736E54;

    u64 signature;
    u64 address;
    u64 strides[max_tensor_rank];  // in bytes
    u32 lengths[max_tensor_rank];
    u16 box[max_tensor_rank];
    u8 steps[max_tensor_rank];
    u8 rank;
    u8 swizzle_bytes;  // 0 for none
    bool fills_with_nan, rounds_to_tf32;
};

// Exchanges the 16-byte chunks within each span of 32, 64 or 128 bytes, by the number of the address's 128-byte line.
constexpr u32 swizzled(u32 address, u32 span, u32 first_line = 0) {
    return span ? address ^ (address / 128 - first_line) % (span / 16) * 16 : address;
}

}  // namespace standin
