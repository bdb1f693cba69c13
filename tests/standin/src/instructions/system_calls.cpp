#include "instructions/system_calls.h"

#include "machine/printing.h"

namespace standin {
namespace system_call {

// `address` is the slot that holds where the parameter is, in local memory.
template <class T>
T parameter(Thread& thread, Slot address) {
    T value;
    std::memcpy(&value, thread.local.data + thread.read<u64>(address), sizeof value);
    return value;
}

}  // namespace system_call

bool decode_system_call(Decoder& d, const std::string& name, const std::vector<syntax::Operand>& results,
                        const std::vector<syntax::Operand>& arguments) {
    using system_call::parameter;
    if (name != "vprintf" && name != "__assertfail") return false;
    const syntax::Function* declaration = d.builder.external_function(name);
    if (!declaration) return false;

    // The sizes are those of the driver's function, which the declaration and the call must both match.
    auto pass = [&](const auto& formals, const auto& actuals, std::vector<u64> sizes) {
        std::vector<Slot> addresses;
        if (formals.size() != sizes.size() || actuals.size() != sizes.size())
            d.fail("Wrong number of parameters of " + quoted(name));
        for (size_t i = 0; i < sizes.size(); i++) {
            if (formals[i].size != sizes[i]) d.fail("Wrong size of " + quoted(formals[i].name));
            addresses.push_back(d.builder.call_parameter(actuals[i].name, formals[i]).slot);
        }
        return addresses;
    };

    if (name == "vprintf") {
        Slot result = pass(declaration->results, results, {4})[0];
        std::vector<Slot> in = pass(declaration->parameters, arguments, {8, 8});
        d.emit([result, format = in[0], buffer = in[1]](Thread& t) {
            s32 count = print_formatted(t, parameter<u64>(t, format), parameter<u64>(t, buffer));
            std::memcpy(t.local.data + t.read<u64>(result), &count, sizeof count);
        });
    } else {
        pass(declaration->results, results, {});
        std::vector<Slot> in = pass(declaration->parameters, arguments, {8, 8, 4, 8, 8});
        d.emit([message = in[0], file = in[1], line = in[2], function = in[3], char_size = in[4]](Thread& t) {
            if (parameter<u64>(t, char_size) != 1) throw Fault{Fault::Other, "__assertfail's charSize is not 1"};
            fail_assertion(t, parameter<u64>(t, message), parameter<u64>(t, file), parameter<u32>(t, line),
                           parameter<u64>(t, function));
        });
    }
    return true;
}

}  // namespace standin
