// What the tests can ask and do that no real driver offers. The package's __init__.py wraps each of these.
#include "driver/queue.h"

using namespace standin;

#define EXPORTED extern "C" __attribute__((visibility("default")))

// Allocations, their bytes, modules, streams and events.
EXPORTED void standin_live_resources(u64 counts[5]) {
    std::fill_n(counts, 5, 0);
    call([&] {
        for (const Context& context : driver().contexts)
            for (const auto& [address, allocation] : context.allocations) counts[0] += 1, counts[1] += allocation->size;
        counts[2] = driver().modules.objects.size();
        counts[3] = driver().streams.objects.size();
        counts[4] = driver().events.objects.size();
    });
}

EXPORTED void standin_activity(const char* counter, u64* count) {
    *count = 0;
    call([&] { *count = driver().activity[counter]; });
}

// These two need no current context: `device` says whose stream a built-in handle means.

EXPORTED CUresult standin_launches_on(CUstream handle, CUdevice device, u64* count) {
    return call([&] { *count = find_stream(primary_context(device), handle)->launches; });
}

EXPORTED CUresult standin_hold(CUstream handle, CUdevice device) {
    return call([&] { submit(find_stream(primary_context(device), handle), nullptr)->held = true; });
}

EXPORTED CUresult standin_release_holds() { return call(release_holds); }

#undef EXPORTED
