#include "ptx/lexer.h"

#include <algorithm>

namespace standin {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool is_word_part(char c) { return is_letter(c) || is_digit(c) || c == '_' || c == '$'; }
bool is_one_of(char c, std::string_view set) { return set.find(c) != set.npos; }

}  // namespace

bool Lexer::accept(std::string_view text) {
    if (!at(text)) return false;
    advance();
    return true;
}

void Lexer::expect(std::string_view text) {
    if (!accept(text)) unexpected();
}

std::string Lexer::expect(Token::Kind kind) {
    if (!at(kind)) unexpected();
    std::string text(token.text);
    advance();
    return text;
}

void Lexer::unexpected() const {
    fail(at(Token::End) ? "Unexpected end of the text" : "Unexpected '" + std::string(token.text) + "'");
}

void Lexer::advance() {
    skip_blanks();
    auto found = [&](Token::Kind kind, size_t length) { token.kind = kind, token.text = consume(length); };
    if (rest.empty()) found(Token::End, 0);
    else if (is_digit(rest[0])) found(Token::Number, number_length());
    else if (is_word_part(rest[0]) || rest[0] == '%') found(Token::Name, word_length());
    else if (rest[0] == '.') found(Token::Directive, word_length());
    else if (rest[0] == '"') found(Token::String, string_length());
    else found(Token::Punctuation, 1);
}

void Lexer::skip_blanks() {
    while (!rest.empty()) {
        if (is_one_of(rest[0], " \t\r\n")) {
            consume(1);
        } else if (rest.substr(0, 2) == "//") {
            consume(std::min(rest.find('\n'), rest.size()));
        } else if (rest.substr(0, 2) == "/*") {
            size_t end = rest.find("*/", 2);
            if (end == rest.npos) fail("Unterminated comment");
            consume(end + 2);
        } else {
            return;
        }
    }
}

std::string_view Lexer::consume(size_t length) {
    std::string_view text = rest.substr(0, length);
    for (char c : text) {
        if (c & 0x80) fail("Unexpected non-ASCII character");  // ptxas 13.0 refuses one even in a comment
        token.line += c == '\n';
    }
    rest.remove_prefix(length);
    return text;
}

size_t Lexer::word_length() const {
    size_t length = 1;
    while (length < rest.size()) {
        if (is_word_part(rest[length])) length += 1;
        else if (rest[0] == '.' && rest.substr(length, 2) == "::") length += 2;  // .shared::cta
        else break;
    }
    return length;
}

size_t Lexer::number_length() const {
    bool decimal = rest.size() < 2 || !is_one_of(rest[1], "xXfFdD");
    size_t length = 1;
    for (; length < rest.size(); length++) {
        bool exponent_sign = decimal && is_one_of(rest[length], "+-") && is_one_of(rest[length - 1], "eE");
        if (!is_word_part(rest[length]) && rest[length] != '.' && !exponent_sign) break;
    }
    return length;
}

size_t Lexer::string_length() const {
    size_t end = rest.find('"', 1);
    if (end == rest.npos) fail("Unterminated string");
    return end + 1;
}

}  // namespace standin
