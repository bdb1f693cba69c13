#include "machine/printing.h"

#include <cstdio>

namespace standin {
namespace {

std::string read_string(Thread& thread, u64 address) {
    std::string text;
    while (char c = *thread.access(Space::Generic, address++, 1, Access::Read)) text += c;
    return text;
}

// The buffer that vprintf is given. Each argument is aligned to its own size.
struct PrintArguments {
    Thread& thread;
    u64 buffer;
    u64 offset = 0;
    int count = 0;

    template <class T>
    T next() {
        if (++count > 32) throw Fault{Fault::Other, "printf with more than 32 arguments"};
        offset = align_up(offset, sizeof(T));
        T value;
        std::memcpy(&value, thread.access(Space::Generic, buffer + offset, sizeof value, Access::Read), sizeof value);
        offset += sizeof value;
        return value;
    }
};

template <class T>
std::string host_format(const std::string& specifier, T value) {
    std::string text(std::max(std::snprintf(nullptr, 0, specifier.c_str(), value), 0), '\0');
    std::snprintf(text.data(), text.size() + 1, specifier.c_str(), value);
    return text;
}

// Formats the conversion whose % is just before `at`, and moves `at` past it.
std::string format_conversion(const char*& at, PrintArguments& arguments) {
    auto take = [&](const char* allowed) {
        std::string run(at, std::strspn(at, allowed));
        at += run.size();
        return run;
    };
    auto number = [&] { return *at == '*' ? (at++, std::to_string(arguments.next<s32>())) : take("0123456789"); };
    std::string specifier = "%" + take("#0+- ");
    specifier += number();
    if (*at == '.') {
        at++;
        std::string precision = number();
        if (precision[0] != '-') specifier += "." + precision;  // a negative one counts as none
    }
    std::string size = take("hl");
    specifier += size + *at;

    auto is = [type = *at++](const char* types) { return type && std::strchr(types, type); };
    if (is("diouxX") && (size == "l" || size == "ll")) return host_format(specifier, arguments.next<s64>());
    if (is("diouxX") && (size == "" || size == "h")) return host_format(specifier, arguments.next<s32>());
    if (is("eEfgGaA") && (size == "" || size == "l")) return host_format(specifier, arguments.next<double>());
    if (is("c") && size == "") return host_format(specifier, arguments.next<s32>());
    if (is("p") && size == "") return host_format(specifier, arguments.next<void*>());
    if (is("s") && size == "") {
        u64 address = arguments.next<u64>();
        return host_format(specifier, address ? read_string(arguments.thread, address).c_str() : "(null)");
    }
    throw Fault{Fault::Other, "printf conversion '" + std::string(specifier.c_str()) + "' that CUDA does not promise"};
}

}  // namespace

int print_formatted(Thread& thread, u64 format, u64 buffer) {
    if (!format) return -1;
    std::string pattern = read_string(thread, format), text;
    PrintArguments arguments{thread, buffer};
    for (const char* at = pattern.c_str(); *at;) {
        if (*at != '%') text += *at++;
        else if (*++at == '%') text += *at++;
        else text += format_conversion(at, arguments);
    }
    thread.memory->output.printed += text;
    return arguments.count;
}

void fail_assertion(Thread& thread, u64 message, u64 file, u32 line, u64 function) {
    std::string text = read_string(thread, file) + ":" + std::to_string(line) + ": ";
    if (function) text += read_string(thread, function) + ": ";
    text += "block: [" + thread.describe_triple(slot::block_index) + "], thread: [" +
            thread.describe_triple(slot::thread_index) + "] Assertion `" + read_string(thread, message) + "` failed.\n";
    thread.memory->output.assertions += text;
    throw Fault{Fault::Assertion, "failed assertion"};
}

}  // namespace standin
