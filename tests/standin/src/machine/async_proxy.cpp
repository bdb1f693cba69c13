#include "machine/async_proxy.h"

#include "machine/thread.h"

namespace standin {
namespace {

[[noreturn]] void report_race(const char* action, u32 offset, const char* other, int line) {
    fail(std::string(action) + " of shared byte " + std::to_string(offset) + " " + other + " (line " +
         std::to_string(line) + ")");
}

}  // namespace

void AsyncProxy::reset() {
    std::fill(chunks.begin(), chunks.end(), Chunk{});
    writes = fenced_until = 0;
}

void AsyncProxy::check_free(const Chunk& chunk, u32 offset, const char* action) {
    if (chunk.is_being_written) report_race(action, offset, "while a bulk copy still writes it", chunk.holder_line);
    if (chunk.readers) report_race(action, offset, "while a wgmma or a bulk copy still reads it", chunk.holder_line);
}

void AsyncProxy::write_ordinarily(const Thread& writer, u32 offset) {
    Chunk& chunk = chunks[offset / chunk_bytes];
    check_free(chunk, offset, "write");
    chunk.writer = &writer;
    chunk.writer_line = writer.line();
    chunk.written_at = ++writes;
}

void AsyncProxy::fence(Thread& thread) {
    thread.fenced_at = writes;
    fenced_until = std::max(fenced_until, thread.synchronised_at);
}

void AsyncProxy::start_read(const Thread& issuer, u32 offset) {
    Chunk& chunk = chunks[offset / chunk_bytes];
    if (chunk.is_being_written) check_free(chunk, offset, "asynchronous read");
    if (chunk.written_at > fenced_until && chunk.written_at > chunk.writer->fenced_at)
        report_race("asynchronous read", offset, "with no fence.proxy.async since it was written", chunk.writer_line);
    chunk.readers++;
    chunk.holder_line = issuer.line();
}

void AsyncProxy::start_write(const Thread& issuer, u32 offset) {
    Chunk& chunk = chunks[offset / chunk_bytes];
    check_free(chunk, offset, "asynchronous write");
    chunk.is_being_written = true;
    chunk.holder_line = issuer.line();
}

}  // namespace standin
