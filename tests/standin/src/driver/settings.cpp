#include "driver/settings.h"

#include <cuda.h>

#include <charconv>
#include <cstdio>

namespace standin {
namespace {

constexpr Architecture architectures[] = {
    {75, 63, 64, 1024},   {80, 70, 163, 2048},  {86, 71, 99, 1536},   {87, 74, 163, 1536},
    {89, 78, 99, 1536},   {90, 78, 227, 2048},  {100, 86, 227, 2048}, {103, 88, 227, 2048},
    {110, 90, 227, 1536}, {120, 87, 99, 1536},  {121, 88, 99, 1536},
};

// A mistyped setting stops the process, or the test that set it would quietly test something else.
[[noreturn]] void refuse_setting(const char* name) {
    std::fprintf(stderr, "stand-in driver: bad value for %s: '%s'\n", name, std::getenv(name));
    std::_Exit(2);
}

u64 setting(const char* name, u64 fallback, u64 least, u64 most) {
    const char* text = std::getenv(name);
    if (!text) return fallback;
    u64 value = 0;
    auto [end, error] = std::from_chars(text, text + std::strlen(text), value);
    if (error != std::errc() || *end || value < least || value > most) refuse_setting(name);
    return value;
}

Settings read_settings() {
    const Architecture* architecture = find_architecture(setting("STANDIN_ARCH", 90, 0, 1000));
    if (!architecture) refuse_setting("STANDIN_ARCH");
    return {
        int(setting("STANDIN_DEVICES", 1, 0, 64)),
        *architecture,
        int(setting("STANDIN_DRIVER_VERSION", CUDA_VERSION, 11000, 99990)),
        setting("STANDIN_MEMORY", u64(32) << 30, 0, UINT64_MAX),
        u32(setting("STANDIN_MAX_THREADS", max_block_threads, 1, max_block_threads)),
        bool(setting("STANDIN_POOLS", 1, 0, 1)),
        bool(setting("STANDIN_VERBOSE", 0, 0, 1)),
    };
}

}  // namespace

const Architecture* find_architecture(int number) {
    for (const Architecture& architecture : architectures)
        if (architecture.number == number) return &architecture;
    return nullptr;
}

// CUDA M.m brought PTX ISA (M-4).m, except that 12.6 brought none and put the rest of 12.x one behind.
int Settings::newest_ptx_version() const {
    int major = driver_version / 1000, minor = driver_version % 1000 / 10;
    return (major - 4) * 10 + minor - (major == 12 && minor >= 6);
}

const Settings& settings() {
    static const Settings settings = read_settings();
    return settings;
}

}  // namespace standin
