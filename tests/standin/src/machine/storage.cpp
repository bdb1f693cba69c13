#include "machine/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <new>

namespace standin {
namespace {

// A large storage is one file of garbage, mapped copy-on-write over and over.
constexpr u64 tile_size = 8 << 20;

// Maps fresh zeros if `file` is -1.
u8* map_pages(u8* at, u64 size, int file, int sharing = MAP_PRIVATE) {
    int flags = sharing | MAP_NORESERVE | (at ? MAP_FIXED : 0) | (file < 0 ? MAP_ANONYMOUS : 0);
    void* pages = mmap(at, size, PROT_READ | PROT_WRITE, flags, file, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    return static_cast<u8*>(pages);
}

int make_garbage_file() {
    int file = memfd_create("garbage", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, tile_size) != 0) throw std::bad_alloc();
    munmap(std::memset(map_pages(nullptr, tile_size, file, MAP_SHARED), garbage_byte, tile_size), tile_size);
    return file;
}

}  // namespace

Storage::Storage(u64 size) : size(size) {
    if (size < 2 * tile_size) {
        constexpr u64 alignment = 256;  // CUDA's promise, which shows in pinned memory
        bytes = static_cast<u8*>(std::aligned_alloc(alignment, align_up(size + 1, alignment)));
        if (!bytes) throw std::bad_alloc();
        refill_with_garbage();
        return;
    }
    mapped_size = align_up(size, tile_size);
    bytes = map_pages(nullptr, mapped_size, -1);
    try {
        refill_with_garbage();
    } catch (const std::bad_alloc&) {
        munmap(bytes, mapped_size);
        throw;
    }
}

Storage::~Storage() {
    if (mapped_size) munmap(bytes, mapped_size);
    else std::free(bytes);
}

void Storage::refill_with_garbage() {
    if (!mapped_size) return void(std::memset(bytes, garbage_byte, size));
    static const int garbage_file = make_garbage_file();
    for (u64 offset = 0; offset < mapped_size; offset += tile_size) map_pages(bytes + offset, tile_size, garbage_file);
}

void Storage::clear(u8* start, u64 length) {
    if (!mapped_size || length < tile_size) return void(std::memset(start, 0, length));
    u64 page = sysconf(_SC_PAGESIZE), offset = start - bytes;
    u64 head = align_up(offset, page) - offset, body = (length - head) / page * page;
    std::memset(start, 0, head);
    map_pages(start + head, body, -1);
    std::memset(start + head + body, 0, length - head - body);
}

}  // namespace standin
