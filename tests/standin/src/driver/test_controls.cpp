// What the tests can ask and do that no real driver offers. The package's __init__.py wraps each of these.
#include "driver/entry_points.h"
#include "driver/queue.h"

using namespace standin;

#define EXPORTED extern "C" __attribute__((visibility("default")))

// Allocations, their bytes, modules, streams, events, graphs and executable graphs.
EXPORTED void standin_live_resources(u64 counts[7]) {
    std::fill_n(counts, 7, 0);
    call([&] {
        for (const Context& context : driver().contexts)
            for (const auto& [address, allocation] : context.allocations) counts[0] += 1, counts[1] += allocation->size;
        counts[2] = driver().modules.objects.size();
        counts[3] = driver().streams.objects.size();
        counts[4] = driver().events.objects.size();
        counts[5] = driver().graphs.objects.size();
        counts[6] = driver().executable_graphs.objects.size();
    });
}

EXPORTED void standin_activity(const char* counter, u64* count) {
    *count = 0;
    call([&] { *count = driver().activity[counter]; });
}

// The name of the entry point at `index`, or null past the last one.
EXPORTED const char* standin_calls(size_t index, u64* count) {
    if (index >= entry_points().size()) return nullptr;
    *count = *entry_points()[index].calls;
    return entry_points()[index].name;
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
