#pragma once

#include "ptx/syntax.h"

namespace standin {

struct Token {
    enum Kind { Name, Directive, Number, String, Punctuation, End };
    Kind kind = End;
    std::string_view text;
    int line = 1;
};

// Reads one token ahead. `ld.global.u32` is a name and two directives.
class Lexer {
public:
    explicit Lexer(std::string_view text) : rest(text) { advance(); }

    const Token& peek() const { return token; }
    bool at(Token::Kind kind) const { return token.kind == kind; }
    bool at(std::string_view text) const { return token.text == text; }

    bool accept(std::string_view text);
    void expect(std::string_view text);
    std::string expect(Token::Kind kind);
    [[noreturn]] void unexpected() const;
    [[noreturn]] void fail(const std::string& message) const { throw InvalidPtx{token.line, message}; }

private:
    void advance();
    void skip_blanks();
    std::string_view consume(size_t length);
    size_t word_length() const;
    size_t number_length() const;
    size_t string_length() const;

    std::string_view rest;
    Token token;
};

}  // namespace standin
