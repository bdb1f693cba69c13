// Asynchronous work. Each stream runs on a thread of its own, so work that nothing orders is not ordered.
// Every function here is called with the driver's lock held.
#pragma once

#include "driver/state.h"

namespace standin {

// Understands the null stream and the other built-in handles.
std::shared_ptr<Stream> find_stream(Context& current, CUstream handle);

std::shared_ptr<Work> submit(const std::shared_ptr<Stream>& stream, std::function<void()> task,
                             WorkList prerequisites = {});

// What must finish for the stream, or the whole context, to be idle.
WorkList outstanding(const Stream& stream);
WorkList outstanding(const Context& context);

// Lets held work run, but only after all other work has finished, so that whatever should have waited
// for it and did not is sure to come first. A wait for held work does this too.
void release_holds();

// The two ways to learn of a fault: each throws it, and from then on so does every call in the context.
void wait_for(Context& context, const WorkList& work);
void query(Context& context, const WorkList& work);

}  // namespace standin
