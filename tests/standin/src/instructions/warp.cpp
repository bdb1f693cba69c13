// Shuffles, votes and reductions across a warp.
#include <algorithm>

#include "instructions/collective.h"
#include "instructions/instructions.h"

namespace standin {
namespace warp {

// Every collective here keeps its operands in this order, as far as it has them.
enum Position { Result, Value, Distance, Bounds, InRange };

void give_all(const Lanes& lanes, u32 result) {
    for (Thread* thread : lanes)
        if (thread) operand_of(*thread, Result) = result;
}

template <class Test>
u32 lanes_where(const Lanes& lanes, Test test) {
    u32 mask = 0;
    for (u32 lane = 0; lane < warp_size; lane++) mask |= u32(lanes[lane] && test(*lanes[lane])) << lane;
    return mask;
}

u32 members(const Lanes& lanes) { return lanes_where(lanes, [](Thread&) { return true; }); }

enum Shuffle { Up, Down, Butterfly, Index };

template <Shuffle Mode>
void shuffle(const Lanes& lanes) {
    std::array<u32, warp_size> values;
    for (u32 lane = 0; lane < warp_size; lane++)
        values[lane] = lanes[lane] ? operand_of(*lanes[lane], Value) : garbage_word;
    for (int lane = 0; lane < int(warp_size); lane++) {
        if (!lanes[lane]) continue;
        Thread& thread = *lanes[lane];
        int distance = operand_of(thread, Distance) & 31;
        int clamp = operand_of(thread, Bounds) & 31, segment = operand_of(thread, Bounds) >> 8 & 31;
        int first = lane & segment, limit = first | (clamp & ~segment);
        int source = Mode == Up          ? lane - distance
                     : Mode == Down      ? lane + distance
                     : Mode == Butterfly ? lane ^ distance
                                         : first | (distance & ~segment);
        bool in_range = Mode == Up ? source >= limit : source <= limit;
        operand_of(thread, Result) = values[in_range ? source : lane];
        operand_of(thread, InRange) = in_range;
    }
}

void shfl(Decoder& d) {
    constexpr std::array modes{shuffle<Up>, shuffle<Down>, shuffle<Butterfly>, shuffle<Index>};
    d.expect(".sync");
    auto perform = modes[d.expect_one_of({".up", ".down", ".bfly", ".idx"})];
    d.take_type(B32);
    const syntax::Operand& target = d.next_operand();
    bool paired = target.kind == syntax::Operand::Pair;
    emit_collective(d, "shfl.sync", perform, Collective::Masked,
                    {d.destination(paired ? target.items[0] : target, B32), d.source(B32), d.source(B32),
                     d.source(B32), paired ? d.destination(target.items[1], Pred) : slot::sink});
}

enum Vote { All, Any, Uniform, Ballot };

template <Vote Mode>
void count_votes(const Lanes& lanes) {
    u32 ayes = lanes_where(lanes, [](Thread& thread) { return from_bits<bool>(operand_of(thread, Value)); });
    bool all = ayes == members(lanes), any = ayes != 0;
    give_all(lanes, Mode == Ballot ? ayes : Mode == All ? all : Mode == Any ? any : all || !any);
}

void vote(Decoder& d) {
    constexpr std::array modes{count_votes<All>, count_votes<Any>, count_votes<Uniform>, count_votes<Ballot>};
    d.expect(".sync");
    int mode = d.expect_one_of({".all", ".any", ".uni", ".ballot"});
    Type type = d.take_type(mode == Ballot ? B32 : Pred);
    emit_collective(d, "vote.sync", modes[mode], Collective::Masked, {d.destination(type), d.source(Pred)});
}

template <class T>
void find_peers(const Lanes& lanes) {
    std::array<u32, warp_size> peers{};
    for (u32 lane = 0; lane < warp_size; lane++) {
        if (!lanes[lane]) continue;
        T own = operand_of(*lanes[lane], Value);
        peers[lane] = lanes_where(lanes, [own](Thread& other) { return T(operand_of(other, Value)) == own; });
    }
    for (u32 lane = 0; lane < warp_size; lane++)
        if (lanes[lane]) operand_of(*lanes[lane], Result) = peers[lane];
}

void match(Decoder& d) {
    d.expect(".any");
    d.expect(".sync");
    Type type = d.take_type(B32 | B64);
    auto perform = type == B32 ? find_peers<u32> : find_peers<u64>;
    emit_collective(d, "match.any.sync", perform, Collective::Masked, {d.destination(B32), d.source(type)});
}

enum Reduction { Add, Min, Max, And, Or, Xor };

template <Reduction Mode, class T>
void reduce(const Lanes& lanes) {
    auto combine = [](T a, T b) -> T {
        const T results[] = {a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b};
        return results[Mode];
    };
    std::optional<T> total;
    for (Thread* thread : lanes)
        if (thread) total = total ? combine(*total, operand_of(*thread, Value)) : T(operand_of(*thread, Value));
    give_all(lanes, total.value_or(0));
}

template <class T>
constexpr std::array reductions{reduce<Add, T>, reduce<Min, T>, reduce<Max, T>,
                                reduce<And, T>, reduce<Or, T>,  reduce<Xor, T>};

void redux(Decoder& d) {
    d.require(80, 70);
    d.expect(".sync");
    int mode = d.expect_one_of({".add", ".min", ".max", ".and", ".or", ".xor"});
    Type type = d.take_type(mode < And ? U32 | S32 : TypeSet(B32));
    auto perform = type == S32 ? reductions<s32>[mode] : reductions<u32>[mode];
    emit_collective(d, "redux.sync", perform, Collective::Masked, {d.destination(type), d.source(type)});
}

void activemask(Decoder& d) {
    auto perform = [](const Lanes& lanes) { give_all(lanes, members(lanes)); };
    emit_collective(d, "activemask", perform, Collective::Present, {d.destination(d.take_type(B32))});
}

// The leader is the lowest lane.
void elect(Decoder& d) {
    d.require(90, 80);
    d.expect(".sync");
    auto perform = [](const Lanes& lanes) {
        u32 leader = __builtin_ctz(members(lanes));
        give_all(lanes, leader);
        for (u32 lane = 0; lane < warp_size; lane++)
            if (lanes[lane]) operand_of(*lanes[lane], Value) = lane == leader;
    };
    const syntax::Operand& pair = d.next_operand();
    if (pair.kind != syntax::Operand::Pair) d.fail("Expected a register and a predicate");
    emit_collective(d, "elect.sync", perform, Collective::Masked,
                    {d.destination(pair.items[0], B32), d.destination(pair.items[1], Pred)});
}

}  // namespace warp

const Definitions warp_instructions = {
    {"shfl", warp::shfl},
    {"vote", warp::vote},
    {"match", warp::match},
    {"redux", warp::redux},
    {"activemask", warp::activemask},
    {"elect", warp::elect},
};

}  // namespace standin
