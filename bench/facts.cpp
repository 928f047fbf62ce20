#include "bench/facts.hpp"

#include "base/text.hpp"
#include "lockfiles/lock/strict.hpp"
#include "platforms/numerics.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <set>

namespace lockstep::bench {
namespace {

/// What follows `start`, up to one of the characters in `ends`. Empty if there is no `start`.
std::string after(std::string_view text, std::string_view start, std::string_view ends) {
    const std::size_t at = text.find(start);
    if (at == std::string_view::npos) {
        return "";
    }
    text.remove_prefix(at + start.size());
    return std::string(trim(text.substr(0, text.find_first_of(ends))));
}

std::string labelled(std::string_view label, const std::string& value) {
    return value.empty() ? "" : fmt::format("{} {}", label, value);
}

std::string joined(std::vector<std::string> parts, std::string_view separator) {
    std::erase(parts, "");
    return join(parts, separator);
}

/// x86 has a `model name`, Power a `cpu`, and Arm only numbers.
std::string cpu_in(std::string_view cpuinfo) {
    Facts fields;
    for (const std::string_view line : split(cpuinfo, '\n')) {
        if (const std::size_t colon = line.find(':'); colon != std::string_view::npos) {
            fields.emplace(trim(line.substr(0, colon)), trim(line.substr(colon + 1)));
        }
    }
    if (fields.contains("CPU part")) {
        return fmt::format("Arm implementer {}, part {}", fields["CPU implementer"],
                           fields["CPU part"]);
    }
    return fields.contains("model name") ? fields["model name"] : fields["cpu"];
}

/// conda can put any BLAS under a generic build, so what was loaded counts before what was built.
std::string blas_of(const RunnerReply& reply, std::string_view config) {
    if (const std::string version = after(variable(reply.facts, "openblas"), "OpenBLAS ", " ");
        !version.empty()) {
        return "OpenBLAS " + version;
    }
    if (const std::string version = after(config, "Math Kernel Library Version ", "- \n");
        !version.empty()) {
        return "MKL " + version;
    }
    const std::string maps = variable(reply.facts, "maps");
    for (const auto& [file, name] :
         {std::pair{"/libmkl", "MKL"}, {"/libblis", "BLIS"}, {"/libnvpl_blas", "NVPL"}}) {
        if (maps.find(file) != std::string::npos) {
            return name;
        }
    }
    return after(config, "BLAS_INFO=", ",\n");
}

bool is_numerical(std::string_view file) {
    constexpr std::array patterns{"libtorch*", "libc10*",    "libmkl*",     "*blas*",
                                  "libblis*",  "*omp*.so*",  "libsleef*",   "libdnnl*",
                                  "libcudnn*", "libcudart*", "libcuda.so*", "libm.so*",
                                  "libm-*",    "libmvec*",   "libpoplar*"};
    return file.starts_with("lib") && file.find(".so") != std::string_view::npos &&
           std::ranges::any_of(patterns,
                               [file](const char* each) { return glob_matches(each, file); });
}

std::string driver_in(std::string_view version_file) {
    for (const std::string_view word : split_words(version_file)) {
        if (is_digit(word[0]) && word.find('.') != std::string_view::npos) {
            return std::string(word);
        }
    }
    return "";
}

} // namespace

const LockedPackage* locked_project(const LockedTarget& target, std::string_view name) {
    const auto size = [](const LockedPackage& package) {
        return package.file() != nullptr ? package.file()->size : 0;
    };
    const LockedPackage* found = nullptr;
    for (const LockedPackage& package : target.packages) {
        // Several conda packages may stand for one project; the largest holds its code.
        if (package.installs(name) && (found == nullptr || size(package) > size(*found))) {
            found = &package;
        }
    }
    return found;
}

std::vector<std::string> steering_variables(const TargetFacts& target) {
    std::set<std::string> names{"DNNL_MAX_CPU_ISA",
                                "MKL_DYNAMIC",
                                "MKL_ENABLE_INSTRUCTIONS",
                                "OMP_DYNAMIC",
                                "LD_PRELOAD",
                                "DNNL_DEFAULT_FPMATH_MODE",
                                "GLIBC_TUNABLES",
                                "NPY_DISABLE_CPU_FEATURES",
                                "NPY_ENABLE_CPU_FEATURES"};
    for (const StrictVariable& pin : strict_numerics(target)) {
        names.insert(pin.variable);
    }
    return {names.begin(), names.end()};
}

std::vector<std::string> mapped_files(const RunnerReply& reply) {
    std::set<std::string> files;
    const std::string maps = variable(reply.facts, "maps");
    for (const std::string_view line : split(maps, '\n')) {
        if (const std::size_t slash = line.find('/'); slash != std::string_view::npos) {
            files.emplace(line.substr(slash));
        }
    }
    return {files.begin(), files.end()};
}

void add_target_facts(RunnerReply& reply, const LockedTarget& target,
                      std::optional<std::uint64_t> cpu_quota) {
    if (const LockedPackage* numpy = locked_project(target, "numpy")) {
        reply.facts["numpy"] = numpy->version.str();
    }
    if (target.libm && variable(reply.facts, "maps").find(libm_path) != std::string::npos) {
        reply.facts["libm"] = fmt::format("the locked libm {}", target.libm->version.str());
    }
    if (const auto cores = parse_unsigned(variable(reply.facts, "cores")); cores && cpu_quota) {
        reply.facts["cores"] = std::to_string(std::min<std::uint64_t>(*cores, *cpu_quota));
    }
}

ModeRun describe_run(const RunnerReply& reply, const LockedPackage& torch,
                     const std::filesystem::path& folder) {
    const auto told = [&reply](std::string_view name) {
        return std::string(trim(variable(reply.facts, name)));
    };
    ModeRun run{.variables = reply.variables, .torch_config = told("config")};
    const std::string& config = run.torch_config;
    for (const char* name : {"host", "system", "architecture", "cores", "load", "libc", "libm",
                             "device", "accelerator", "threads", "tf32", "blas_kernels", "modules",
                             "provided", "numpy", "numpy_kernels", "hash_order", "python_host"}) {
        run.facts[name] = told(name);
    }
    run.facts["cpu"] = told("cpu").empty() ? cpu_in(told("cpuinfo")) : told("cpu");
    const LockedFile* file = torch.file();
    run.facts["torch"] = torch.version.str();
    run.facts["build"] = file != nullptr ? file->name : torch.name.str();
    run.facts["build_sha256"] = (file != nullptr ? file->hash() : Sha256()).hex();
    run.facts["blas"] = blas_of(reply, config);
    run.facts["aten_kernels"] = after(config, "CPU capability usage: ", "\n");
    run.facts["onednn"] = after(config, "MKL-DNN v", " \n");
    if (told("device") == "cuda") {
        run.facts["driver"] = driver_in(told("driver"));
        run.facts["gpu_libraries"] =
            joined({labelled("CUDA", after(config, "CUDA Runtime ", " \n")),
                    labelled("cuDNN", after(config, "CuDNN ", " \n")),
                    labelled("HIP", after(config, "HIP Runtime ", " \n"))},
                   ", ");
    }
    std::erase_if(run.facts, [](const auto& fact) { return fact.second.empty(); });
    const std::string inside = printable(folder.string()) + '/';
    for (const std::string& path : mapped_files(reply)) {
        if (is_numerical(std::string_view(path).substr(path.rfind('/') + 1))) {
            run.libraries.push_back(path.starts_with(inside) ? path.substr(inside.size()) : path);
        }
    }
    return run;
}

} // namespace lockstep::bench
