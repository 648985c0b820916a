// Reads a kernel's body into instructions.

#include "declaration.h"
#include "opcode.h"

namespace ptx {

static void decode(Opcode& opcode, Instruction& instruction) {
    auto is_among = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::count(names, opcode.name);
    };
    if (is_among({"mov", "cvt"})) return decode_conversion(opcode, instruction);
    if (is_among({"ld", "st", "atom", "cvta"})) return decode_memory(opcode, instruction);
    if (is_among({"bra", "ret", "exit", "trap", "clock", "membar", "bar", "vote", "shfl"}))
        return decode_control(opcode, instruction);
    decode_arithmetic(opcode, instruction);
}

static Opcode split_opcode(std::string_view word) {
    Opcode opcode{word.substr(0, word.find('.'))};
    for (size_t dot = word.find('.'); dot != word.npos;) {
        size_t next = word.find('.', dot + 1);
        opcode.modifiers.push_back(word.substr(dot + 1, next - dot - 1));
        dot = next;
    }
    return opcode;
}

// Ranks instructions so that lanes which have parted ways meet again as soon as they can, as they
// do on a GPU. A search backwards from the exits finishes an instruction only after all those from
// which every path leads to it, so lanes that are there wait for lanes that are at any of them.
static void rank(std::vector<Instruction>& instructions) {
    uint32_t end = instructions.size(), finished = 0;
    std::vector<std::vector<uint32_t>> before(end + 1);
    for (uint32_t at = 0; at < end; ++at) {
        const Instruction& instruction = instructions[at];
        bool leaves = instruction.flow == Flow::branch || instruction.flow == Flow::exit;
        if (leaves) before[instruction.flow == Flow::exit ? end : instruction.target].push_back(at);
        if (!leaves || instruction.guard) before[at + 1].push_back(at);
    }
    std::vector<bool> seen(end);
    for (std::vector<uint32_t> stack{end}; !stack.empty();) {
        std::vector<uint32_t>& unvisited = before[stack.back()];
        if (unvisited.empty()) {
            if (stack.back() != end) instructions[stack.back()].rank = ++finished;
            stack.pop_back();
            continue;
        }
        uint32_t earlier = unvisited.back();
        unvisited.pop_back();
        if (!seen[earlier]) stack.push_back(earlier);
        seen[earlier] = true;
    }
}

class BodyParser {
   public:
    BodyParser(Tokens& tokens, const Names& outer, Kernel& kernel)
        : tokens(tokens), outer(outer), kernel(kernel) {}

    Code parse() {
        declare_special_registers();
        while (!scopes.empty()) {
            if (tokens.take("{")) scopes.emplace_back();
            else if (tokens.take("}")) scopes.pop_back();
            else if (tokens.peek() == ".loc" || tokens.peek() == ".pragma") tokens.skip_line();
            else if (tokens.peek().starts_with('.')) parse_declaration();
            else parse_statement();
        }
        Opcode exit{"exit"};
        decode(exit, code.instructions.emplace_back());
        for (auto& [at, label] : branches) {
            if (!labels.count(label)) tokens.malformed("there is no label " + std::string(label));
            code.instructions[at].target = labels[label];
            code.instructions[labels[label]].is_target = true;
        }
        rank(code.instructions);
        return std::move(code);
    }

   private:
    Tokens& tokens;
    const Names& outer;
    Kernel& kernel;
    Code code;
    std::vector<std::map<std::string, Operand, std::less<>>> scopes{1};
    std::map<uint64_t, uint32_t> constants;
    std::map<std::string_view, uint32_t> labels;
    std::map<uint32_t, std::string_view> branches;

    void declare_special_registers() {
        for (uint32_t axis = 0; axis < 3; ++axis) {
            std::string suffix = {'.', "xyz"[axis]};
            scopes[0]["%tid" + suffix] = {false, thread_id + axis};
            scopes[0]["%ntid" + suffix] = {false, block_size + axis};
            scopes[0]["%ctaid" + suffix] = {false, block_id + axis};
            scopes[0]["%nctaid" + suffix] = {false, grid_size + axis};
        }
        scopes[0]["%laneid"] = {false, lane_id};
        scopes[0]["_"] = {false, discarded};
        scopes[0]["WARP_SZ"] = constant(warp_size);
    }

    Operand constant(uint64_t value) {
        auto [found, is_new] = constants.emplace(value, code.constants.size());
        if (is_new) std::ranges::fill(code.constants.emplace_back().lane, value);
        return {true, found->second};
    }

    void parse_registers() {
        tokens.next();  // Every register has 64 bits here, whatever its type.
        do {
            std::string name(tokens.next());
            if (tokens.take("<")) {
                for (uint64_t n = 0, count = tokens.number(); n < count; ++n)
                    scopes.back()[name + std::to_string(n)] = {false, code.registers++};
                tokens.expect(">");
            } else {
                scopes.back()[name] = {false, code.registers++};
            }
        } while (tokens.take(","));
    }

    void parse_declaration() {
        std::string_view directive = tokens.next();
        if (directive == ".reg") {
            parse_registers();
        } else if (directive == ".shared" || directive == ".local") {
            Declaration variable(tokens);
            size_t& used = directive == ".shared" ? kernel.static_shared : code.local_bytes;
            scopes.back()[variable.name] = constant(variable.place(used));
        } else {
            tokens.not_modelled(directive);
        }
        tokens.expect(";");
    }

    Operand parse_value() {
        if (tokens.at_number()) return constant(tokens.number());
        std::string_view name = tokens.next();
        for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
            if (auto found = scope->find(name); found != scope->end()) return found->second;
        }
        if (auto found = outer.addresses.find(name); found != outer.addresses.end())
            return constant(found->second);
        if (auto found = outer.shared.find(name); found != outer.shared.end())
            return scopes[0][found->first] = constant(found->second.place(kernel.static_shared));
        tokens.malformed("`" + std::string(name) + "` is not declared");
    }

    // A value, `[address+offset]`, `{a, vector}` or `result|predicate`.
    void parse_operand(Instruction& instruction) {
        std::vector<Operand>& operands = instruction.operands;
        if (tokens.take("[")) {
            operands.push_back(parse_value());
            if (tokens.take("+")) instruction.offset = tokens.number();
            tokens.expect("]");
        } else if (tokens.take("{")) {
            do operands.push_back(parse_value());
            while (tokens.take(","));
            tokens.expect("}");
        } else {
            do operands.push_back(parse_value());
            while (tokens.take("|"));
        }
    }

    void parse_operands(Opcode& opcode, Instruction& instruction) {
        if (opcode.name == "bra") {
            branches[code.instructions.size()] = tokens.next();
        } else if (tokens.peek() != ";") {
            parse_operand(instruction);
            opcode.destinations = instruction.operands.size();
            while (tokens.take(",")) {
                if (tokens.take("%globaltimer")) opcode.name = "clock", opcode.modifiers.clear();
                else parse_operand(instruction);
            }
        }
        opcode.operands = instruction.operands.size();
    }

    void parse_statement() {
        Instruction instruction{.line = tokens.line()};
        if (tokens.take("@")) {
            instruction.guard_is_negated = tokens.take("!");
            instruction.guard = parse_value();
        }
        std::string_view word = tokens.next();
        if (tokens.take(":")) {
            labels[word] = code.instructions.size();
            return;
        }
        Opcode opcode = split_opcode(word);
        parse_operands(opcode, instruction);
        decode(opcode, instruction);
        bool waits = instruction.flow == Flow::barrier || instruction.flow == Flow::warp_sync;
        if (!instruction.handler || !opcode.modifiers.empty() || (waits && instruction.guard))
            tokens.not_modelled(word);
        for (uint64_t value : opcode.extra_operands) instruction.operands.push_back(constant(value));
        if (instruction.operands.size() != opcode.arity)
            tokens.malformed("`" + std::string(word) + "` has the wrong number of operands");
        tokens.expect(";");
        code.instructions.push_back(std::move(instruction));
    }
};

void parse_body(Tokens& tokens, const Names& outer, Kernel& kernel) {
    kernel.code = std::make_shared<Code>(BodyParser(tokens, outer, kernel).parse());
}

}  // namespace ptx
