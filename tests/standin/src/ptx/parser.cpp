#include "ptx/parser.h"

#include <cstdlib>
#include <utility>

#include <charconv>

#include "ptx/lexer.h"

namespace standin {
namespace {

using namespace syntax;

class Parser : Lexer {
public:
    using Lexer::Lexer;

    Header header() {
        Header header;
        header.version_line = peek().line;
        expect(".version");
        std::string_view version = peek().text;
        if (version.size() < 3 || version[version.size() - 2] != '.') unexpected();
        header.version = digits(version.substr(0, version.size() - 2), 10) * 10 +
                         digits(version.substr(version.size() - 1), 10);
        expect(Token::Number);

        header.target_line = peek().line;
        expect(".target");
        std::string_view target = peek().text;
        if (target.substr(0, 3) != "sm_") unexpected();
        if (target.back() == 'a' || target.back() == 'f') header.suffix = target.back();
        header.target = digits(target.substr(3, target.size() - (header.suffix ? 4 : 3)), 10);
        expect(Token::Name);
        if (accept(",")) expect("debug");

        expect(".address_size");
        expect("64");
        return header;
    }

    Module module() {
        Module module{header(), {}, {}};
        while (!at(Token::End)) {
            if (accept(".file")) file();
            else if (accept(".section")) section();
            else if (accept(".pragma")) pragma();
            else definition(module);
        }
        return module;
    }

private:
    // Declarations

    void definition(Module& module) {
        bool is_extern = accept(".extern");
        if (!is_extern && !accept(".visible")) accept(".weak");
        if (at(".entry") || at(".func")) return module.functions.push_back(function(is_extern));
        if (!at(".global") && !at(".const") && !at(".shared")) unexpected();
        for (Variable& variable : declaration(is_extern)) module.variables.push_back(std::move(variable));
    }

    Function function(bool is_extern) {
        Function function;
        function.is_extern = is_extern;
        function.line = peek().line;
        function.is_entry = expect(Token::Directive) == ".entry";
        if (!function.is_entry) function.results = parameters();
        function.name = expect(Token::Name);
        function.parameters = parameters();
        while (at(Token::Directive)) {
            if (accept(".maxntid")) function.max_block = dimensions();
            else if (accept(".reqntid")) function.required_block = dimensions();
            else if (accept(".minnctapersm")) function.min_resident_blocks = integer();
            else if (accept(".maxnreg")) function.max_registers = integer();
            else if (accept(".reqnctapercluster")) function.required_cluster = dimensions();
            else if (accept(".maxclusterrank")) function.max_cluster_blocks = integer();
            else if (accept(".explicitcluster")) function.needs_cluster = true;
            else if (accept(".pragma")) pragma();
            else expect(".noreturn");
        }
        if (function.max_block && function.required_block) fail("Conflicting .maxntid and .reqntid");
        if (!accept(";")) function.body = block();
        return function;
    }

    std::vector<Variable> parameters() {
        std::vector<Variable> list;
        if (!accept("(") || accept(")")) return list;
        do {
            if (!at(".param")) unexpected();
            list.push_back(declarator(specifiers()));
        } while (accept(","));
        expect(")");
        return list;
    }

    Dimensions dimensions() {
        Dimensions extent{1, 1, 1};
        size_t axis = 0;
        do extent[axis++] = integer();
        while (axis < extent.size() && accept(","));
        return extent;
    }

    std::vector<Variable> declaration(bool is_extern = false) {
        Variable common = specifiers();
        common.is_extern = is_extern;
        std::vector<Variable> list;
        do list.push_back(declarator(common));
        while (accept(","));
        expect(";");
        return list;
    }

    Variable specifiers() {
        Variable variable;
        variable.line = peek().line;
        variable.space = *space_named(expect(Token::Directive));
        if (accept(".align")) variable.alignment = alignment();
        std::optional<Type> type = type_named(peek().text);
        if (!type || *type & (BF16 | BF16x2)) unexpected();  // bf16 values live in untyped variables
        if (*type == Pred && variable.space != Space::Register) unexpected();
        expect(Token::Directive);
        variable.type = *type;
        variable.size = width_of(*type) / 8;
        variable.alignment = std::max(variable.alignment, variable.size);
        if (variable.space == Space::Param && accept(".ptr")) {  // describes what is pointed at
            if (at(".global") || at(".shared") || at(".const") || at(".local")) expect(Token::Directive);
            if (accept(".align")) alignment();
        }
        return variable;
    }

    u64 alignment() {
        u64 value = integer();
        if (__builtin_popcountll(value) != 1) fail("An alignment must be a power of two");
        return value;
    }

    Variable declarator(Variable variable) {
        variable.name = expect(Token::Name);
        if (variable.space == Space::Register) {
            if (accept("<")) variable.range = integer(), expect(">");
            return variable;
        }
        while (accept("[")) {
            variable.size *= variable.is_extern && at("]") ? 0 : integer();
            expect("]");
        }
        if ((variable.space == Space::Global || variable.space == Space::Const) && accept("=")) {
            Operand value = operand();
            variable.initial = value.kind == Operand::Vector ? value.items : std::vector{value};
        }
        return variable;
    }

    // Statements

    Block block() {
        Block block;
        std::optional<u64> used_bytes;
        expect("{");
        while (!accept("}")) {
            int line = peek().line;
            if (at("{")) block.push_back({line, this->block()});
            else if (accept(".loc")) location();
            else if (accept(".pragma")) used_bytes = pragma();
            else if (at(".reg") || at(".local") || at(".shared") || at(".param"))
                for (Variable& variable : declaration()) block.push_back({line, std::move(variable)});
            else block.push_back(label_or_operation(std::exchange(used_bytes, {})));
        }
        return block;
    }

    Statement label_or_operation(std::optional<u64> used_bytes) {
        int line = peek().line;
        Operation operation;
        operation.used_bytes = used_bytes;
        if (accept("@")) operation.guard = name();
        operation.opcode = expect(Token::Name);
        if (!operation.guard && accept(":")) return {line, label(operation.opcode)};
        while (at(Token::Directive)) operation.modifiers.push_back(expect(Token::Directive));
        operation.operands = operands(";");
        return {line, std::move(operation)};
    }

    Label label(const std::string& name) {
        Label label{name, {}};
        if (accept(".branchtargets")) {
            do label.targets.push_back(expect(Token::Name));
            while (accept(","));
            expect(";");
        }
        return label;
    }

    // Operands

    std::vector<Operand> operands(std::string_view closer) {
        std::vector<Operand> list;
        if (accept(closer)) return list;
        do list.push_back(operand());
        while (accept(","));
        expect(closer);
        return list;
    }

    Operand operand() {
        if (accept("{")) return group(Operand::Vector, operands("}"));
        if (accept("(")) return group(Operand::List, operands(")"));
        if (at(Token::Number) || at("-")) return literal();
        if (accept("[")) {
            Operand address = at(Token::Number) ? literal() : name();
            if (address.negated) unexpected();
            address.kind = Operand::Address;
            if (accept(",")) expect("{"), address.items = operands("}");
            expect("]");
            return address;
        }
        Operand first = name();
        if (first.name == "generic" && accept("(")) return generic_address();
        return accept("|") ? group(Operand::Pair, {first, name()}) : first;
    }

    Operand generic_address() {
        Operand address{Operand::Generic, expect(Token::Name), 0, false, {}};
        expect(")");
        if (accept("+")) address.value = integer();
        return address;
    }

    static Operand group(Operand::Kind kind, std::vector<Operand> items) {
        return {kind, "", 0, false, std::move(items)};
    }

    Operand name() {
        Operand operand;
        operand.negated = accept("!");
        operand.name = expect(Token::Name);
        if (at(".x") || at(".y") || at(".z")) operand.name += expect(Token::Directive);
        if (accept("+")) operand.value = integer();
        return operand;
    }

    Operand literal() {
        bool negative = accept("-");
        if (!at(Token::Number)) unexpected();
        Operand literal = number(peek().text);
        expect(Token::Number);
        if (negative && literal.kind == Operand::Integer) literal.value = -literal.value;
        else if (negative) literal.value ^= u64(1) << (literal.kind == Operand::Single ? 31 : 63);
        return literal;
    }

    u64 integer() {
        Operand value = literal();
        if (value.kind != Operand::Integer) fail("Expected an integer");
        return value.value;
    }

    Operand number(std::string_view text) const {
        auto made = [](Operand::Kind kind, u64 bits) { return Operand{kind, "", bits, false, {}}; };
        char prefix = text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0;
        if (prefix == 'f' && text.size() == 10) return made(Operand::Single, digits(text.substr(2), 16));
        if (prefix == 'd' && text.size() == 18) return made(Operand::Double, digits(text.substr(2), 16));
        if (prefix != 'x' && text.find_first_of(".eE") != text.npos) {
            double value = 0;
            if (std::from_chars(text.begin(), text.end(), value).ptr != text.end()) unexpected();
            return made(Operand::Double, to_bits(value));
        }
        if (text.back() == 'U') text.remove_suffix(1);
        if (prefix == 'x') return made(Operand::Integer, digits(text.substr(2), 16));
        if (prefix == 'b') return made(Operand::Integer, digits(text.substr(2), 2));
        return made(Operand::Integer, digits(text, text[0] == '0' ? 8 : 10));
    }

    u64 digits(std::string_view text, int base) const {
        u64 value = 0;
        auto [end, error] = std::from_chars(text.begin(), text.end(), value, base);
        if (error != std::errc() || end != text.end()) unexpected();
        return value;
    }

    // Gives the mask of `used_bytes_mask`. The other pragmas change nothing about a run.
    std::optional<u64> pragma() {
        constexpr std::string_view name = "used_bytes_mask ";
        std::optional<u64> mask;
        do {
            std::string text(expect(Token::String));
            if (size_t at = text.find(name); at != text.npos) mask = std::strtoull(&text[at + name.size()], nullptr, 0);
        } while (accept(","));
        expect(";");
        return mask;
    }

    // Directives that change nothing about a run: their form is checked, and they are dropped.

    void file() {
        integer();
        expect(Token::String);
        if (accept(",")) integer(), expect(","), integer();  // time stamp and size
    }

    void location() {
        auto position = [&] { integer(), integer(), integer(); };
        position();
        if (!accept(",")) return;
        expect("function_name");
        name();
        expect(",");
        expect("inlined_at");
        position();
    }

    void section() {
        if (peek().text.substr(0, 7) != ".debug_") unexpected();
        expect(Token::Directive);
        expect("{");
        while (!accept("}")) {
            if (accept(".b8") || accept(".b16") || accept(".b32") || accept(".b64")) {
                do section_term();
                while (accept(",") || accept("+") || accept("-"));
            } else {
                expect(Token::Name);
                expect(":");
            }
        }
    }

    void section_term() {
        if (at(Token::Name) || at(Token::Directive)) expect(peek().kind);  // a label or a section
        else integer();
    }
};

}  // namespace

syntax::Header parse_header(std::string_view text) { return Parser(text).header(); }
syntax::Module parse_module(std::string_view text) { return Parser(text).module(); }

}  // namespace standin
