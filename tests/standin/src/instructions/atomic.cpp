// Atomic updates, and fences.
#include <algorithm>
#include <atomic>

#include "instructions/instructions.h"

namespace standin {
namespace atomic {

// The new bits of a location, from its old bits and the instruction's operands.
using Update = u64 (*)(u64 old, u64 b, u64 c);

struct Operation {
    Type type;
    Update in_shared, in_global = in_shared;
};

template <Type Element, bool Flush = false>
u64 add_floats(u64 old, u64 b, u64) {
    constexpr FloatFormat format = format_of(Element);
    auto flush = [&](u64 bits) { return Flush ? flush_subnormal(format, bits) : bits; };
    // A double is over twice as precise as the narrower formats, so rounding twice does no harm.
    double sum = decode_float(format, flush(old)) + decode_float(format, flush(b));
    return flush(encode_float(format, sum, Rounding::Nearest));
}

template <Type Element>
u64 add_pairs(u64 old, u64 b, u64) {
    return add_floats<Element>(old >> 16, b >> 16, 0) << 16 | add_floats<Element>(old, b, 0);
}

Operation take_addition(Decoder& d) {
    Type type = d.take_type(U32 | S32 | U64 | Floats | Halves);
    if (type & Halves) d.expect(".noftz");
    if (type & (BF16 | BF16x2)) d.require(90, 78);
    switch (type) {
    case F16: return {type, add_floats<F16>};
    case BF16: return {type, add_floats<BF16>};
    case F16x2: return {type, add_pairs<F16>};
    case BF16x2: return {type, add_pairs<BF16>};
    case F32: return {type, add_floats<F32>, add_floats<F32, true>};  // global memory's adder has no subnormals
    case F64: return {type, add_floats<F64>};
    default: return {type, [](u64 old, u64 b, u64) { return old + b; }};
    }
}

template <bool Maximum>
Operation take_extreme(Decoder& d) {
    constexpr TypeSet allowed = U32 | S32 | U64 | S64;
    Operation operation{d.take_type(allowed), nullptr};
    visit_type<allowed>(operation.type, [&](auto zero) {
        using T = decltype(zero);
        operation = {operation.type, [](u64 old, u64 b, u64) { return (T(old) < T(b)) == Maximum ? b : old; }};
    });
    return operation;
}

// The operations that `red` has too.
Operation take_reduction(Decoder& d) {
    switch (d.expect_one_of({".add", ".min", ".max", ".and", ".or", ".xor", ".inc", ".dec"})) {
    case 0: return take_addition(d);
    case 1: return take_extreme<false>(d);
    case 2: return take_extreme<true>(d);
    case 3: return {d.take_type(B32 | B64), [](u64 old, u64 b, u64) { return old & b; }};
    case 4: return {d.take_type(B32 | B64), [](u64 old, u64 b, u64) { return old | b; }};
    case 5: return {d.take_type(B32 | B64), [](u64 old, u64 b, u64) { return old ^ b; }};
    case 6: return {d.take_type(U32), [](u64 old, u64 b, u64) { return old >= b ? 0 : old + 1; }};
    default: return {d.take_type(U32), [](u64 old, u64 b, u64) { return old == 0 || old > b ? b : old - 1; }};
    }
}

// Atomic on the host too, since kernels on different streams run on different host threads.
template <class T>
T update_in_place(u8* bytes, Update update, T b, T c) {
    T* location = reinterpret_cast<T*>(bytes);
    T old = __atomic_load_n(location, __ATOMIC_RELAXED);
    while (!__atomic_compare_exchange_n(location, &old, T(update(old, b, c)), true, __ATOMIC_SEQ_CST, __ATOMIC_RELAXED))
        continue;
    return old;
}

void emit_update(Decoder& d, Operation operation, Slot to, bool has_third_operand) {
    d.take_scope();
    Space space = d.take_space();
    if (!is_seen_by_other_threads(space)) d.fail("Only global and shared memory are allowed");
    Address at = d.address(space, Access::Write);
    Slot b = d.source(operation.type), c = has_third_operand ? d.source(operation.type) : b;
    visit_type<Bits>(untyped(width_of(operation.type)), [&](auto zero) {
        using T = decltype(zero);
        d.emit([at, in_shared = operation.in_shared, in_global = operation.in_global, to, b, c](Thread& t) {
            Space actual = at.resolved_space(t);
            if (actual != Space::Global && actual != Space::Shared)
                throw Fault{Fault::InvalidAddressSpace, "atomic operation on " + name_of(actual) + " memory"};
            u8* bytes = t.access(at.space, at.value(t), sizeof(T), Access::Write);
            Update update = actual == Space::Global ? in_global : in_shared;
            t.write(to, update_in_place(bytes, update, t.read<T>(b), t.read<T>(c)));
            t.count_poll();
        });
    });
}

void atom(Decoder& d) {
    d.take_one_of({".relaxed", ".acquire", ".release", ".acq_rel"});
    bool compares = d.take(".cas");
    Operation operation =
        compares          ? Operation{d.take_type(Bits), [](u64 old, u64 b, u64 c) { return old == b ? c : old; }}
        : d.take(".exch") ? Operation{d.take_type(B32 | B64), [](u64, u64 b, u64) { return b; }}
                          : take_reduction(d);
    // Other lanes get in between a load and its compare-and-swap, or no retry loop would ever retry.
    if (compares) d.emit([](Thread& t) { t.state = Thread::Yielded; });
    emit_update(d, operation, d.destination(operation.type), compares);
}

void red(Decoder& d) {
    d.take_one_of({".relaxed", ".release"});
    emit_update(d, take_reduction(d), slot::sink, false);
}

void emit_fence(Decoder& d) {
    d.emit([](Thread&) { std::atomic_thread_fence(std::memory_order_seq_cst); });
}

void membar(Decoder& d) {
    d.expect_one_of({".cta", ".gl", ".sys"});
    emit_fence(d);
}

void proxy_fence(Decoder& d) {
    if (d.take(".alias")) return d.require(70, 75);
    if (d.take(".tensormap::generic")) {  // maps are never cached here
        d.require(90, 83);
        bool acquires = d.expect_one_of({".release", ".acquire"});
        if (!d.take_scope()) d.fail("A scope is required");
        if (acquires) d.address(Space::Generic, Access::Read);
        if (acquires && d.integer() != 128) d.fail("The size must be 128");
        return;
    }
    d.require(90, 80);
    d.expect(".async");
    if (d.take(".global")) return;
    d.take_one_of({".shared::cta", ".shared::cluster"});
    d.emit([](Thread& t) {
        if (t.memory->proxy) t.memory->proxy->fence(t);
    });
}

void fence(Decoder& d) {
    if (d.take(".proxy")) return proxy_fence(d);
    if (d.take(".mbarrier_init")) return d.require(90, 80), d.expect(".release"), d.expect(".cluster");
    if (d.take_one_of({".acquire", ".release"})) d.require(0, 86);
    else d.take_one_of({".sc", ".acq_rel"});
    if (!d.take_scope()) d.fail("A scope is required");
    emit_fence(d);
}

void nanosleep(Decoder& d) {
    d.source(d.take_type(U32));
    d.emit([](Thread& t) { t.state = Thread::Yielded; });
}

}  // namespace atomic

const Definitions atomic_instructions = {
    {"atom", atomic::atom},
    {"red", atomic::red},
    {"membar", atomic::membar},
    {"fence", atomic::fence},
    {"nanosleep", atomic::nanosleep},
};

}  // namespace standin
