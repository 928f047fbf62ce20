// The LibTorch runner's program. It links no LibTorch: it opens the environment's by its path, as
// Python does, and only then the half that uses it. So no launcher has to carry LD_LIBRARY_PATH.

#include "bench/runner/channel.hpp"

#include <array>
#include <cstdlib>
#include <cstring>
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <sched.h>
#include <sys/utsname.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace lockstep::runner {
namespace {

std::string read_all(std::FILE* stream) {
    std::string text;
    std::array<char, 65536> buffer{};
    while (std::feof(stream) == 0 && std::ferror(stream) == 0) {
        text.append(buffer.data(), std::fread(buffer.data(), 1, buffer.size(), stream));
    }
    return text;
}

std::string read_text(const char* path) {
    std::FILE* file = std::fopen(path, "re");
    if (file == nullptr) {
        return "";
    }
    std::string text = read_all(file);
    std::fclose(file);
    return text;
}

ParsedRequest parse_request(const std::string& text) {
    ParsedRequest request;
    std::size_t start = 0;
    for (std::size_t end = text.find('\n'); end != std::string::npos && end > start;
         end = text.find('\n', start)) {
        const std::string line = text.substr(start, end - start);
        const std::size_t space = line.find(' ');
        request.settings.emplace_back(line.substr(0, space), line.substr(space + 1));
        start = end + 1;
    }
    request.source = text.substr(start);
    return request;
}

/// Asks an x86 CPU itself, because under an emulator /proc/cpuinfo describes the host's.
std::string cpu_brand() {
    std::array<unsigned, 13> words{};
#ifdef __x86_64__
    for (unsigned part = 0; part < 3; ++part) {
        unsigned* at = &words.at(std::size_t{4} * part);
        __get_cpuid(0x80000002 + part, at, at + 1, at + 2, at + 3);
    }
#endif
    return reinterpret_cast<const char*>(words.data());
}

void describe_machine(const ParsedRequest& request, const Reply& reply) {
    utsname system{};
    uname(&system);
    cpu_set_t allowed{};
    const long online = sysconf(_SC_NPROCESSORS_ONLN);
    const long cores =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : online;
    reply.fact("host", system.nodename);
    reply.fact("system", std::string(system.sysname) + " " + system.release);
    reply.fact("architecture", system.machine);
    reply.fact("cpu", cpu_brand());
    reply.fact("cpuinfo", read_text("/proc/cpuinfo").substr(0, 4096));
    reply.fact("cores", std::to_string(cores));
    if (double load = 0; getloadavg(&load, 1) == 1) {
        std::array<char, 32> text{};
        std::snprintf(text.data(), text.size(), "%.2f", load / static_cast<double>(online));
        reply.fact("load", text.data());
    }
    reply.fact("libc", std::string("glibc ") + gnu_get_libc_version());
    reply.fact("driver", read_text("/proc/driver/nvidia/version"));
    for (const std::string& name : request.all("variable")) {
        if (const char* value = std::getenv(name.c_str())) {
            reply.send("variable " + name, value);
        }
    }
}

template <typename Function>
Function* symbol(void* library, const char* name) {
    return reinterpret_cast<Function*>(dlsym(library, name));
}

void describe_blas(const Reply& reply) {
    struct MklVersion {
        std::array<int, 4> numbers;
        const char* status;
        const char* build;
        const char* processor;
        std::array<const char*, 8> others;
    };
    void* torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (auto* core_name = symbol<const char*()>(torch, "openblas_get_corename")) {
        reply.fact("blas_kernels", core_name());
        reply.fact("openblas", symbol<const char*()>(torch, "openblas_get_config")());
    } else if (auto* get_version = symbol<void(MklVersion*)>(torch, "MKL_Get_Version")) {
        MklVersion version{};
        get_version(&version);
        reply.fact("blas_kernels", version.processor);
    }
}

int run() {
    if (isatty(STDIN_FILENO) != 0) {
        std::fputs("this program is started by `lockstep bench`\n", stderr);
        return 2;
    }
    const ParsedRequest request = parse_request(read_all(stdin));
    // Whatever a library prints goes to stderr.
    const Reply reply{fdopen(dup(STDOUT_FILENO), "w")};
    dup2(STDERR_FILENO, STDOUT_FILENO);
    reply.send("start");
    describe_machine(request, reply);
    reply.send("stage", "import");
    for (const std::string& path : request.all("load")) {
        if (dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL) == nullptr) {
            reply.send("abort", dlerror());
            return 1;
        }
    }
    auto* entry = symbol<decltype(lockstep_run_workloads)>(RTLD_DEFAULT, "lockstep_run_workloads");
    if (entry == nullptr) {
        reply.send("abort", "the request names no library with the workloads");
        return 1;
    }
    if (!entry(request, reply)) {
        return 1;
    }
    reply.fact("maps", read_text("/proc/self/maps"));
    describe_blas(reply);
    reply.send("end");
    return 0;
}

} // namespace
} // namespace lockstep::runner

int main() {
    return lockstep::runner::run();
}
