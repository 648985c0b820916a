// Reads a module: its header, its variables, and each kernel's signature.

#include <cstdio>

#include "declaration.h"

namespace ptx {

// The first version of PTX that knows an architecture.
static int first_version(int target) {
    static const std::map<int, int> versions = {{50, 40}, {60, 50}, {70, 60},  {75, 63},
                                                {80, 70}, {86, 71}, {89, 78},  {90, 78},
                                                {100, 86}, {120, 87}};
    auto after = versions.upper_bound(target);
    return after == versions.begin() ? 0 : std::prev(after)->second;
}

static void parse_header(Tokens& tokens, Module& module) {
    int major, minor;
    char suffix = 0;
    tokens.expect(".version");
    if (sscanf(std::string(tokens.next()).c_str(), "%d.%d", &major, &minor) != 2)
        tokens.malformed("the version is not MAJOR.MINOR");
    module.version = 10 * major + minor;
    tokens.expect(".target");
    if (sscanf(std::string(tokens.next()).c_str(), "sm_%d%c", &module.target, &suffix) < 1)
        tokens.malformed("the target is not sm_NUMBER");
    module.target_is_exact = suffix == 'a';
    if (module.version < first_version(module.target))
        tokens.malformed("this version of PTX does not know the target");
    tokens.expect(".address_size");
    tokens.expect("64");
}

static void parse_variable(Tokens& tokens, Names& names, std::string& variables) {
    Declaration variable(tokens);
    size_t used = variables.size(), offset = variable.place(used);
    variables.resize(used);
    names.addresses[variable.name] = window(Space::variable) + offset;
    if (tokens.take("=")) {
        bool is_list = tokens.take("{");
        do {
            if (!tokens.at_number()) tokens.not_modelled(tokens.peek());
            if (offset == used) tokens.malformed("too many values for " + variable.name);
            uint64_t value = tokens.number();
            memcpy(&variables[offset], &value, variable.element_bytes);
            offset += variable.element_bytes;
        } while (tokens.take(","));
        if (is_list) tokens.expect("}");
    }
    tokens.expect(";");
}

static Kernel parse_kernel(Tokens& tokens, Names names) {
    Kernel kernel{std::string(tokens.next())};
    tokens.expect("(");
    for (size_t used = 0; !tokens.take(")"); tokens.take(",")) {
        tokens.expect(".param");
        Declaration parameter(tokens);
        size_t offset = names.addresses[parameter.name] = parameter.place(used);
        kernel.parameters.push_back({offset, parameter.bytes});
        if (used > 4096) tokens.malformed("the parameters take more than 4 KiB");
    }
    while (!tokens.take("{")) {
        std::string_view directive = tokens.next();
        if (directive == ".maxntid") {
            kernel.max_threads = tokens.number();
            while (tokens.take(",")) kernel.max_threads *= tokens.number();
        } else if (directive == ".minnctapersm" || directive == ".maxnreg") {
            tokens.number();
        } else {
            tokens.not_modelled(directive);
        }
    }
    parse_body(tokens, names, kernel);
    return kernel;
}

Module parse(const std::string& text) {
    Tokens tokens(text.c_str());
    Module module;
    Names names;
    parse_header(tokens, module);
    while (!tokens.peek().empty()) {
        if (tokens.peek() == ".file") {
            tokens.skip_line();
            continue;
        }
        bool is_extern = tokens.take(".extern");
        tokens.take(".visible");
        std::string_view directive = tokens.next();
        if (directive == ".entry") {
            Kernel kernel = parse_kernel(tokens, names);
            module.kernels[kernel.name] = kernel;
        } else if (directive == ".global" || directive == ".const") {
            parse_variable(tokens, names, module.variables);
        } else if (directive == ".shared") {
            Declaration variable(tokens);
            tokens.expect(";");
            if (is_extern) names.addresses[variable.name] = dynamic_shared_start;
            else names.shared.emplace(variable.name, variable);
        } else if (directive[0] == '.') {
            tokens.not_modelled(directive);
        } else {
            tokens.malformed("expected a directive");
        }
    }
    return module;
}

}  // namespace ptx
