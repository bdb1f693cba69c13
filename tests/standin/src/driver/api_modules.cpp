// Loading PTX.
#include <algorithm>
#include <cstdio>

#include "decode/module.h"
#include "driver/capture.h"
#include "ptx/parser.h"

using namespace standin;

namespace {

// One of the caller's log buffers. The option that gives its capacity gets back the length written.
struct Log {
    char* buffer = nullptr;
    void** size = nullptr;

    void write(const std::string& text) const {
        if (!buffer || !size) return;
        size_t capacity = u32(reinterpret_cast<std::uintptr_t>(*size));
        if (capacity == 0) return;
        std::snprintf(buffer, capacity, "%s", text.c_str());
        *size = reinterpret_cast<void*>(std::min(text.size(), capacity - 1));
    }
};

struct JitOptions {
    Log info, errors;
    bool verbose = false;
};

JitOptions read_jit_options(unsigned count, CUjit_option* options, void** values) {
    check(count == 0 || (options && values));
    JitOptions jit;
    for (unsigned i = 0; i < count; i++) {
        switch (options[i]) {
        case CU_JIT_INFO_LOG_BUFFER: jit.info.buffer = static_cast<char*>(values[i]); break;
        case CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES: jit.info.size = &values[i]; break;
        case CU_JIT_ERROR_LOG_BUFFER: jit.errors.buffer = static_cast<char*>(values[i]); break;
        case CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: jit.errors.size = &values[i]; break;
        case CU_JIT_LOG_VERBOSE: jit.verbose = values[i]; break;
        default: check(options[i] < CU_JIT_NUM_OPTIONS);  // the rest tune machine code, and there is none
        }
    }
    return jit;
}

struct UnsupportedVersion : InvalidPtx {};

std::string version_text(int version) { return std::to_string(version / 10) + "." + std::to_string(version % 10); }

void check_header(const syntax::Header& header) {
    int newest = settings().newest_ptx_version(), device = settings().architecture.number;
    if (header.version > newest)
        throw UnsupportedVersion{{header.version_line, "Unsupported .version " + version_text(header.version) +
                                                           "; current version is '" + version_text(newest) + "'"}};

    auto refuse = [&](const std::string& why) {
        throw InvalidPtx{header.target_line, ".target sm_" + std::to_string(header.target) + " " + why};
    };
    if (header.target > device) refuse("is higher than the device's sm_" + std::to_string(device));
    if ((header.suffix == 'a' && header.target != device) || (header.suffix && header.target / 10 != device / 10))
        refuse("has a suffix that ties it to another architecture");
    const Architecture* target = find_architecture(header.target);
    if (!target && header.target >= 75) refuse("is unknown");
    if (target && header.version < target->first_ptx_version)
        refuse("needs PTX ISA .version " + version_text(target->first_ptx_version) + " or later");
}

CUmodule load_module(Context& context, const char* text) {
    check_header(parse_header(text));
    CUmodule handle = driver().modules.add({&context, {}, {}, {}, {}});
    std::shared_ptr<Module> module = driver().modules[handle];
    auto place = [&](const std::vector<u8>& bytes) {
        std::shared_ptr<Allocation> allocation = driver().memory.allocate(context.number, bytes.size());
        std::copy(bytes.begin(), bytes.end(), allocation->data);
        module->allocations.push_back(allocation->address);
        return allocation;
    };
    try {
        DecodedModule decoded = decode_module(parse_module(text), [&](auto& bytes) { return place(bytes)->address; });
        module->constants = place(decoded.constants);
        for (const auto& [name, variable] : decoded.variables) {
            u64 base = variable.space == Space::Const ? module->constants->address : 0;
            module->variables[name] = {nullptr, base + variable.address, variable.size};
        }
        for (Kernel& kernel : decoded.kernels) {
            CUfunction& function = module->functions[kernel.name];
            int spare_shared_bytes = default_shared_bytes - kernel.shared_bytes;
            function = driver().functions.add({&context, module, std::move(kernel), spare_shared_bytes});
        }
    } catch (...) {
        unload_module(handle);
        throw;
    }
    return handle;
}

std::string describe_module(const Module& module) {
    std::string text;
    for (const auto& [name, function] : module.functions) {
        const Kernel& kernel = driver().functions[function]->kernel;
        text += "ptxas info    : Compiling entry function '" + name + "' for 'sm_" +
                std::to_string(settings().architecture.number) + "'\nptxas info    : " +
                std::to_string(kernel.shared_bytes) + " bytes smem, " + std::to_string(kernel.local_bytes) +
                " bytes stack frame\n";
    }
    return text;
}

[[noreturn]] void refuse_module(const JitOptions& jit, const InvalidPtx& error, CUresult result) {
    std::string text = "ptxas application ptx input, line " + std::to_string(error.line) + "; error   : " +
                       error.message + "\nptxas fatal   : Ptx assembly aborted due to errors";
    if (settings().verbose) std::fprintf(stderr, "stand-in driver: %s\n", text.c_str());
    jit.info.write("");
    jit.errors.write(text);
    throw result;
}

}  // namespace

void standin::unload_module(CUmodule handle) {
    std::shared_ptr<Module> module = driver().modules[handle];
    for (u64 address : module->allocations) driver().memory.release(address);
    for (const auto& [name, function] : module->functions) driver().functions.objects.erase(function);
    driver().modules.remove(handle);
}

CUresult cuModuleLoadDataEx(CUmodule* handle, const void* image, unsigned option_count, CUjit_option* options,
                            void** values) {
    return call_in_context([&](Context& context) {
        check(handle && image);
        const char* text = static_cast<const char*>(image);
        check(std::strncmp(text, "\177ELF", 4) != 0, CUDA_ERROR_NO_BINARY_FOR_GPU);
        JitOptions jit = read_jit_options(option_count, options, values);
        try {
            *handle = load_module(context, text);
        } catch (const UnsupportedVersion& error) {
            refuse_module(jit, error, CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
        } catch (const InvalidPtx& error) {
            refuse_module(jit, error, CUDA_ERROR_INVALID_PTX);
        }
        driver().activity["module_loads"]++;
        jit.info.write(jit.verbose ? describe_module(*driver().modules[*handle]) : "");
        jit.errors.write("");
    });
}

CUresult cuModuleLoadData(CUmodule* handle, const void* image) {
    return cuModuleLoadDataEx(handle, image, 0, nullptr, nullptr);
}

CUresult cuModuleUnload(CUmodule handle) {
    return call_in_context([&](Context&) {
        Context& owner = *driver().modules[handle]->context;
        check_unsafe_call();
        wait_for(owner, outstanding(owner));
        unload_module(handle);
    });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Module> module = driver().modules[handle];
        check(name);
        check(module->functions.count(name), CUDA_ERROR_NOT_FOUND);
        put(function, module->functions[name]);
    });
}

CUresult cuModuleGetGlobal(CUdeviceptr* address, size_t* size, CUmodule handle, const char* name) {
    return call_in_context([&](Context&) {
        std::shared_ptr<Module> module = driver().modules[handle];
        check(name && (address || size));
        check(module->variables.count(name), CUDA_ERROR_NOT_FOUND);
        if (address) *address = module->variables[name].address;
        if (size) *size = module->variables[name].size;
    });
}
