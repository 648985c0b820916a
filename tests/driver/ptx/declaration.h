// Declarations of parameters and variables, which a module and a kernel's body both have.
#pragma once

#include <functional>

#include "code.h"
#include "tokens.h"

namespace ptx {

// What follows `.param` or `.shared`, such as `.align 8 .b8 name[40]`.
struct Declaration {
    std::string name;
    size_t alignment = 0, element_bytes = 0, bytes = 0;

    explicit Declaration(Tokens& tokens) {
        if (tokens.take(".align")) alignment = tokens.number();
        std::string_view type = tokens.next();
        if (type.size() > 2 && type[0] == '.') element_bytes = atoi(&type[2]) / 8;
        if (element_bytes == 0 || element_bytes > 8) tokens.not_modelled(type);
        alignment = std::max(alignment, element_bytes);
        name = tokens.next();
        bytes = element_bytes;
        while (tokens.take("[")) {
            bytes *= tokens.at_number() ? tokens.number() : 0;
            tokens.expect("]");
        }
    }

    // Puts it after the `used` bytes of its space, and gives its offset.
    size_t place(size_t& used) const {
        size_t offset = (used + alignment - 1) / alignment * alignment;
        used = offset + bytes;
        return offset;
    }
};

// The names that a kernel's body sees from outside.
struct Names {
    std::map<std::string, uint64_t, std::less<>> addresses;
    // Shared variables of the module, which take room only in the kernels that name them.
    std::map<std::string, Declaration, std::less<>> shared;
};

// Reads from after the opening brace to after the closing one.
void parse_body(Tokens& tokens, const Names& outer, Kernel& kernel);

}  // namespace ptx
