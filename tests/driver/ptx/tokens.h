// PTX as words and single punctuation marks, without comments.
#pragma once

#include <cstring>
#include <string_view>

#include "ptx.h"

namespace ptx {

class Tokens {
   public:
    explicit Tokens(const char* text) : at(text) { advance(); }

    // Empty at the end.
    std::string_view peek() const { return token; }
    unsigned line() const { return line_number; }

    std::string_view next() {
        if (token.empty()) malformed("the text ends early");
        std::string_view taken = token;
        advance();
        return taken;
    }

    bool take(std::string_view wanted) { return token == wanted && !next().empty(); }

    void expect(std::string_view wanted) {
        if (!take(wanted)) malformed("expected `" + std::string(wanted) + "`");
    }

    bool at_number() const { return token == "-" || (!token.empty() && isdigit(token[0])); }

    // An integer, or the bits of a float such as `0f3F800000`.
    uint64_t number() {
        bool is_negative = take("-");
        std::string word(next());
        bool is_float = word.size() > 2 && word[0] == '0' && strchr("fFdD", word[1]);
        char* end;
        uint64_t value = strtoull(word.c_str() + 2 * is_float, &end, is_float ? 16 : 0);
        if (*end && strcmp(end, "U")) malformed("`" + word + "` is no number");
        return is_negative ? -value : value;
    }

    void skip_line() {
        for (unsigned first = line_number; line_number == first && !token.empty();) advance();
    }

    [[noreturn]] void malformed(const std::string& why) const {
        throw Refusal{Refusal::malformed, "line " + std::to_string(line_number) + ": " + why};
    }

    [[noreturn]] void not_modelled(std::string_view what) const {
        throw Refusal{Refusal::not_modelled, "line " + std::to_string(line_number) +
                                                 ": the test driver does not model `" +
                                                 std::string(what) + "`"};
    }

   private:
    const char* at;
    std::string_view token;
    unsigned line_number = 1;

    void move_to(const char* end) {
        for (; at < end; ++at) line_number += *at == '\n';
    }

    void advance() {
        for (;;) {
            move_to(at + strspn(at, " \t\r\n"));
            const char* close = !strncmp(at, "//", 2) ? "\n" : !strncmp(at, "/*", 2) ? "*/" : "";
            if (!*close) break;
            const char* end = strstr(at + 2, close);
            move_to(end ? end + strlen(close) : at + strlen(at));
        }
        const char* start = at;
        while (*at && (isalnum(static_cast<unsigned char>(*at)) || strchr("_$%.", *at))) ++at;
        if (at == start && *at) ++at;
        token = {start, size_t(at - start)};
    }
};

}  // namespace ptx
