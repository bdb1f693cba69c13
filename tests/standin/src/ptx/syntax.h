// A PTX module as it is written. Names and instructions get their meaning in decode/.
#pragma once

#include <array>
#include <variant>
#include <vector>

#include "ptx/types.h"

namespace standin {

struct InvalidPtx {
    int line;
    std::string message;
};

namespace syntax {

struct Operand {
    enum Kind {
        Name,     // %r1, !%p1, table+8
        Integer,  // -7
        Single,   // 0f3F800000
        Double,   // 0d3FF0000000000000, 1.0
        Address,  // [%rd1+8], or [%rd1, {%r1, %r2}] with a tensor's coordinates
        Vector,   // {%r1, %r2}
        List,     // (param0, param1)
        Pair,     // %p1|%p2
        Generic,  // generic(table)+8, in an initial value
    };
    Kind kind = Name;
    std::string name;
    u64 value = 0;  // a literal's bits, or the offset from a name
    bool negated = false;
    std::vector<Operand> items;
};

struct Operation {
    std::optional<Operand> guard;
    std::string opcode;
    std::vector<std::string> modifiers;
    std::vector<Operand> operands;
    std::optional<u64> used_bytes;  // of a load that reads more than it needs: one bit for each
};

struct Variable {
    int line = 0;
    std::string name;
    Space space = Space::Register;
    Type type = B8;
    u64 alignment = 1;
    u64 size = 0;              // in bytes
    std::optional<u64> range;  // %r<8> declares %r0 to %r7
    bool is_extern = false;
    std::vector<Operand> initial;
};

struct Label {
    std::string name;
    std::vector<std::string> targets;  // not empty for a .branchtargets list
};

struct Statement;
using Block = std::vector<Statement>;

struct Statement {
    int line;
    std::variant<Operation, Variable, Label, Block> content;
};

using Dimensions = std::array<u32, 3>;

struct Function {
    int line = 0;
    std::string name;
    bool is_entry = false, is_extern = false;
    std::vector<Variable> results, parameters;
    std::optional<Dimensions> max_block, required_block, required_cluster;
    bool needs_cluster = false;
    u32 max_cluster_blocks = 0, max_registers = 0, min_resident_blocks = 0;  // 0 if not given
    std::optional<Block> body;  // a prototype has none
};

struct Header {
    int version = 0;  // 78 for PTX ISA 7.8
    int target = 0;   // 90 for sm_90
    char suffix = 0;  // the 'a' of sm_90a
    int version_line = 0, target_line = 0;
};

struct Module {
    Header header;
    std::vector<Variable> variables;
    std::vector<Function> functions;
};

}  // namespace syntax
}  // namespace standin
