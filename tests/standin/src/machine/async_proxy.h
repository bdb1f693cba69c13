// Checks one block's shared memory for accesses that race with wgmma or a bulk copy.
#pragma once

#include <vector>

#include "ptx/types.h"

namespace standin {

struct Thread;

// wgmma and bulk copies move shared memory in aligned chunks of this many bytes.
constexpr u32 chunk_bytes = 16;

// An operation holds its chunks from its start until the wait for it. Offsets count from the block's first byte.
class AsyncProxy {
public:
    explicit AsyncProxy(u64 shared_bytes) : chunks(align_up(shared_bytes, chunk_bytes) / chunk_bytes) {}

    void reset();

    // Counts the ordinary writes, so that it orders them against barriers and fences.
    u64 now() const { return writes; }

    void write_ordinarily(const Thread& writer, u32 offset);

    // fence.proxy.async covers the thread's own writes, and those made before it last synchronised.
    void fence(Thread& thread);

    void start_read(const Thread& issuer, u32 offset);
    void finish_read(u32 offset) { chunks[offset / chunk_bytes].readers--; }
    void start_write(const Thread& issuer, u32 offset);
    void finish_write(u32 offset) { chunks[offset / chunk_bytes] = {}; }

private:
    struct Chunk {
        const Thread* writer = nullptr;  // of the last ordinary write
        u64 written_at = 0;
        int writer_line = 0, holder_line = 0;
        u32 readers = 0;
        bool is_being_written = false;
    };

    static void check_free(const Chunk& chunk, u32 offset, const char* action);

    std::vector<Chunk> chunks;
    u64 writes = 0, fenced_until = 0;
};

}  // namespace standin
