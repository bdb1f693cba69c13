// The host memory behind an allocation.
#pragma once

#include "ptx/types.h"

namespace standin {

// Fills whatever has not been written. It reads as a huge number in every type, and as a NaN in f16.
constexpr u8 garbage_byte = 0x7F;
constexpr u64 garbage_word = 0x0101010101010101 * garbage_byte;

// Starts as garbage. A large one costs only the pages that are written, so a test can afford many GiB.
class Storage {
public:
    explicit Storage(u64 size);  // throws std::bad_alloc
    Storage(const Storage&) = delete;
    ~Storage();

    u8* data() const { return bytes; }

    // Makes every byte garbage again.
    void refill_with_garbage();

    // Like memset to zero, except that whole pages of a large storage stay free of cost.
    void clear(u8* start, u64 length);

private:
    u8* bytes;
    u64 size;
    u64 mapped_size = 0;  // 0 for a small one, which is on the heap
};

}  // namespace standin
