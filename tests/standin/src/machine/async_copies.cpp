#include "machine/async_copies.h"

#include "machine/thread.h"

namespace standin {

void AsyncCopies::land(Thread& owner, u64 count) {
    BlockMemory& memory = *owner.memory;
    auto copy = pending.begin();
    for (; landed < count; ++copy, ++landed) {
        std::memcpy(copy->to, copy->bytes, copy->size);
        if (memory.proxy) memory.proxy->write_ordinarily(owner, copy->to - memory.shared.data);
    }
    pending.erase(pending.begin(), copy);
}

}  // namespace standin
