#include "interop/import/cuda_need.hpp"

#include "base/document/toml_text.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/manifest/python_ranges.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"
#include "platforms/torch_variant.hpp"

#include <fmt/format.h>

namespace lockstep::interop {
namespace {

/// The conda packages whose version is that of CUDA.
constexpr std::string_view cuda_toolkits =
    "__cuda cuda cuda-compiler cuda-cudart cuda-libraries cuda-libraries-dev cuda-nvcc "
    "cuda-runtime cuda-toolkit cuda-version cudatoolkit cudatoolkit-dev pytorch-cuda";
constexpr Level last_cuda_11{11, 8};

/// What one request says of CUDA. An open sign allows other versions too.
struct CudaSign {
    Level level = usual_cuda;
    bool is_firm = false;
};

CudaSign sign_of_range(const conda::VersionSpec& range) {
    for (const Level usual : {usual_cuda, last_cuda_11}) {
        if (range.contains(conda::Version::parse(usual.str()))) {
            const bool is_open =
                range.contains(conda::Version::parse(Level{usual.major, usual.minor + 1}.str()));
            return {usual, !is_open};
        }
    }
    const std::string text = range.str();
    const auto level =
        cuda_of_version(text.substr(std::min(text.find_first_of("0123456789"), text.size())));
    return {level.value_or(usual_cuda), level.has_value()};
}

/// Reads a build such as `cuda126_h0` or `*gpu*`, or a name such as `dgl-cuda11.1`.
std::optional<CudaSign> sign_of_label(const std::string& text) {
    const std::string variant = BuildLabel::read(text).variant;
    if (device_of(variant) == "cu") {
        for (const Level usual : {usual_cuda, last_cuda_11, Level{13, 0}}) {
            if (variant == fmt::format("cu{}", usual.major)) {
                return CudaSign{usual};
            }
        }
        const auto level = cuda_of_version(toolkit_of(variant).value_or(Level{}).str());
        return level ? std::optional(CudaSign{*level, true}) : std::nullopt;
    }
    for (const std::string_view word : split_words("cuda gpu")) {
        const std::size_t at = text.find(word);
        const auto is_letter_at = [&text](std::size_t place) {
            return place < text.size() && is_letter(text[place]);
        };
        if (at != text.npos && !is_letter_at(at - 1) && !is_letter_at(at + word.size()) &&
            !contains_any(text, {"no_", "no-"})) {
            return CudaSign{};
        }
    }
    return std::nullopt;
}

std::optional<CudaSign> sign_of_request(const conda::MatchSpec& request, const Pin* pin) {
    if (contains(split_words(cuda_toolkits), request.name)) {
        // NVIDIA has a channel for each release, such as `nvidia/label/cuda-11.8.0`.
        const std::size_t label = request.channel.find("/cuda-");
        const auto level = pin != nullptr ? cuda_of_version(pin->version)
                           : label != std::string::npos
                               ? cuda_of_version(request.channel.substr(label + 6))
                               : std::nullopt;
        return level ? CudaSign{*level, true} : sign_of_range(request.version);
    }
    if (const auto sign = sign_of_label(to_lower(pin != nullptr ? pin->build : request.build))) {
        return sign;
    }
    return request.name == "cupy" || request.name == "cudnn" ? CudaSign{}
                                                             : sign_of_label(request.name);
}

bool asks_for_cpu_torch(const conda::MatchSpec& request) {
    return request.name == "cpuonly" || request.name == "pytorch-cpu" ||
           (request.name == "pytorch" && request.build.find("cpu") != std::string::npos);
}

std::optional<CudaNeed> need_of_conda(const Import& import, const ImportedSettings& own,
                                      const std::string& file) {
    const ImportedSettings& shared = import.shared;
    std::vector<conda::MatchSpec> requests = shared.all_requests().conda;
    append_all(requests, own.all_requests().conda);
    if (std::ranges::any_of(requests, asks_for_cpu_torch)) {
        return std::nullopt;
    }
    std::optional<CudaNeed> need;
    bool is_firm = false;
    for (const conda::MatchSpec& request : requests) {
        const Pin* pin = find_in(own.conda_pins, request.name);
        const auto sign = sign_of_request(
            request, pin != nullptr ? pin : find_in(shared.conda_pins, request.name));
        // The highest of the firm versions counts, and without one the lowest of the open ones.
        if (sign && (!need || (sign->is_firm ? !is_firm || sign->level > need->level
                                             : !is_firm && sign->level < need->level))) {
            need = CudaNeed{sign->level, import.place_of(request.name, file)};
            is_firm = sign->is_firm;
        }
    }
    return need;
}

/// The variant in the version or the file that a request names, as in `torch==2.1.0+cu121`, or "".
std::string variant_of_request(const pypi::Requirement& request) {
    if (request.specifiers.is_pin()) {
        return BuildLabel::read(request.specifiers.clauses().front().version.local()).variant;
    }
    const std::string url = percent_decode(without_fragment(request.url));
    const auto wheel = pypi::WheelName::try_parse(url.substr(url.rfind('/') + 1));
    return wheel ? BuildLabel::read(wheel->version.local()).variant : "";
}

/// The variant that ends the name or the address of an index, or "".
std::string variant_of_source(std::string_view index) {
    index = without_final_slashes(index);
    index.remove_prefix(index.find_last_of("/-") + 1);
    return is_variant(index) ? std::string(index) : "";
}

/// The CUDA of the wheels that the settings ask for. What says most about torch's build decides.
std::optional<CudaSign> sign_of_wheels(const ImportedSettings& shared, const ImportedSettings& own,
                                       const TargetSpec& target) {
    const auto pythons = pythons_within(target.python);
    const auto environment =
        marker_environment(target.facts, pythons.empty() ? pypi::Version() : pythons.back());
    std::vector<std::string> variants;
    std::vector<std::string> indexes =
        own.indexes.value_or(shared.indexes.value_or(std::vector<std::string>{"pypi"}));
    for (const ImportedSettings* settings : {&own, &shared}) {
        const Requests requests = settings->all_requests();
        for (const pypi::Requirement& request : requests.pypi) {
            const std::string variant = variant_of_request(request);
            if (!variant.empty() && request.marker.holds_in_lock(environment)) {
                variants.insert(request.name == "torch" ? variants.begin() : variants.end(),
                                variant);
            }
        }
        const std::string* tied = find_in(settings->package_index, "torch");
        variants.push_back(variant_of_source(tied != nullptr ? *tied : settings->torch_backend));
        append_all(indexes, settings->extra_indexes);
    }
    std::erase(variants, "");
    if (!variants.empty()) {
        return sign_of_label(variants.front());
    }
    for (const std::string& index : indexes) {
        if (const auto sign = sign_of_label(variant_of_source(index))) {
            // Beside other indexes, a newer release for a newer CUDA may win.
            return indexes.size() == 1 ? sign : CudaSign{std::max(sign->level, usual_cuda)};
        }
    }
    return std::nullopt;
}

} // namespace

std::optional<Level> cuda_of_version(std::string_view version) {
    const auto numbers = split(version.substr(0, version.find_first_not_of("0123456789.")), '.');
    const auto major = parse_unsigned(numbers[0]).value_or(0);
    const auto minor = numbers.size() > 1 ? parse_unsigned(numbers[1]).value_or(0) : 0;
    if (major < 7 || major > 29 || minor > 99) {
        return std::nullopt;
    }
    return Level{static_cast<unsigned>(major), static_cast<unsigned>(minor)};
}

std::optional<CudaNeed> cuda_need(const Import& import, const TargetSpec& target,
                                  const std::string& file) {
    if (target.facts.cuda || is_macos(target.facts.platform)) {
        return std::nullopt;
    }
    static const ImportedSettings none;
    const ImportedSettings& shared = import.shared;
    const ImportedSettings& own =
        import.targets.contains(target.name) ? import.targets.at(target.name) : none;
    if (const auto stated = std::max(shared.lacking_cuda, own.lacking_cuda)) {
        return CudaNeed{*stated, import.place_of("__cuda", file)};
    }
    std::optional<CudaNeed> need = need_of_conda(import, own, file);
    const auto wheels = sign_of_wheels(shared, own, target);
    if (wheels && !need) {
        need = CudaNeed{wheels->level, Place{file}, false};
    } else if (wheels && wheels->is_firm) {
        need->level = std::max(need->level, wheels->level);
    }
    return need;
}

void remark_on_lacking_cuda(Import& import, const std::vector<TargetSpec>& targets,
                            const std::string& file) {
    const TargetSpec* served =
        first_where(targets, [](const TargetSpec& one) { return one.facts.cuda.has_value(); });
    for (const TargetSpec& target : targets) {
        const auto need = cuda_need(import, target, file);
        if (!need || !need->is_essential) {
            continue;
        }
        ImportDiagnostic& remark = import.remarks.emplace_back(
            Diagnostic{fmt::format("this asks for CUDA, which the target `{}` lacks", target.name),
                       fmt::format("add `cuda = \"{}\"` under `{}`{}", need->level.str(),
                                   target.manifest.heading("targets." + toml_key(target.name)),
                                   target.facts.rocm ? " in place of `rocm`" : ""),
                       need->place});
        if (served != nullptr) {
            remark.is_loss = false;
            remark.hint = fmt::format("it gets CPU builds, or cannot be locked; `--target {}` "
                                      "imports a file for that target alone",
                                      served->name);
        }
    }
}

} // namespace lockstep::interop
