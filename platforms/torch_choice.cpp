#include "platforms/torch_choice.hpp"

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep {
namespace embedded {
std::string_view torch_builds();
}

namespace {

using Builds = std::vector<const TorchBuild*>;

std::optional<Level> toolkit_of(std::string_view variant, std::string_view family) {
    return variant.starts_with(family) ? leading_toolkit_version(variant.substr(family.size()))
                                       : std::nullopt;
}

Level toolkit_of(const TorchBuild& build) {
    return toolkit_of(build.variant, "cu")
        .value_or(toolkit_of(build.variant, "rocm").value_or(Level{}));
}

/// Code for capability X.Y also runs on X.Z for Z above Y, and PTX on everything newer.
bool covers(const TorchBuild& build, Level gpu) {
    return build.gpu.empty() || (build.ptx && gpu >= build.gpu.back()) ||
           std::any_of(build.gpu.begin(), build.gpu.end(), [&](Level compiled) {
               return compiled.major == gpu.major && compiled <= gpu;
           });
}

std::string gpus_in_words(const std::vector<Level>& gpus) {
    return fmt::format("GPUs of compute capability {}", list_in_words(to_strings(gpus)));
}

std::string index_of(std::string_view variant) {
    return variant == "ibm-power" ? std::string(variant) : fmt::format("pytorch-{}", variant);
}

TorchChoice refusal(const std::string& reason) {
    return {.reason = reason, .demand = reason};
}

TorchChoice comes_from(const std::string& source, const std::string& where) {
    return {source, source, "torch comes from " + where, "torch has to come from " + where};
}

TorchChoice is_build(std::string source, std::string variant, const std::string& what) {
    return {std::move(source), std::move(variant), "torch is " + what, "torch has to be " + what};
}

TorchChoice from_conda(const std::string& why) {
    return comes_from(std::string(torch_from_conda), "conda, because " + why);
}

class Chooser {
public:
    Chooser(const TorchTable& table, const TargetFacts& facts, Level release)
        : table_(table), facts_(facts), release_(release),
          builds_(table.builds(release, facts.platform)) {}

    TorchChoice automatic() const {
        const bool power = facts_.platform == Platform::linux_ppc64le;
        if (power && has_gpu(facts_)) {
            return from_conda("IBM's wheels for Power cannot use a GPU");
        }
        const std::string plain = power ? "ibm-power" : "cpu";
        if (const TorchBuild* row = table_.nearest(plain, release_, facts_.platform);
            row != nullptr && !glibc_fits(*row)) {
            return from_conda(glibc_shortfall(*row));
        }
        if (has_gpu(facts_)) {
            return accelerated();
        }
        if (power) {
            return comes_from(plain, "IBM's index, because PyTorch publishes no wheels for Power");
        }
        return is_build(index_of(plain), plain,
                        "PyTorch's `cpu` build, because the target has no GPU");
    }

    TorchChoice on_pypi() const {
        TorchChoice choice = comes_from("pypi", "PyPI, as `torch-backend` asks");
        const auto row = std::find_if(builds_.begin(), builds_.end(),
                                      [](const TorchBuild* each) { return each->on_pypi; });
        if (!has_gpu(facts_)) {
            return choice;
        }
        if (row == builds_.end()) {
            choice.warning = unknown_fit("PyPI's build");
        } else if ((*row)->variant == "cpu") {
            return refusal(
                fmt::format("PyPI's wheel for {} cannot use a GPU", to_string(facts_.platform)));
        } else if (const std::string why = objection((*row)->variant, *row); !why.empty()) {
            return refusal(
                fmt::format("PyPI's wheel is the `{}` build, which {}", (*row)->variant, why));
        }
        return choice;
    }

    TorchChoice named(const std::string& variant, std::string_view asker) const {
        const TorchBuild* near = table_.nearest(variant, release_, facts_.platform);
        const TorchBuild* row = near != nullptr && near->release == release_ ? near : nullptr;
        if (row != nullptr && !glibc_fits(*row)) {
            return refusal(glibc_shortfall(*row));
        }
        if (const std::string why = objection(variant, row); !why.empty()) {
            return refusal(fmt::format("the `{}` build {}", variant, why));
        }
        const bool accelerated = toolkit_of(variant, "cu") || toolkit_of(variant, "rocm");
        const char* caveat =
            !accelerated && has_gpu(facts_) ? "; it will not use the target's GPU" : "";
        TorchChoice choice =
            is_build(index_of(variant), variant,
                     fmt::format("the `{}` build, as {} asks{}", variant, asker, caveat));
        if (accelerated && !has_gpu(facts_)) {
            choice.warning = fmt::format(
                "the target has no GPU, so the large `{}` build will only use its CPUs", variant);
        } else if (accelerated && row == nullptr) {
            choice.warning = unknown_fit(fmt::format("the `{}` build", variant));
        }
        return choice;
    }

private:
    bool glibc_fits(const TorchBuild& build) const {
        return !build.glibc || !facts_.glibc || *build.glibc <= *facts_.glibc;
    }

    std::string glibc_shortfall(const TorchBuild& build) const {
        return fmt::format("{} wheels need glibc {} and the target has {}",
                           build.variant == "ibm-power" ? "IBM's" : "its",
                           build.glibc.value_or(Level{}).str(),
                           facts_.glibc.value_or(Level{}).str());
    }

    std::string unknown_fit(const std::string& build) const {
        return fmt::format("lockstep's table does not say whether {} of torch {} runs on the "
                           "target's GPU",
                           build, release_.str());
    }

    /// Ends a sentence about the build, or is empty if it can run. `row` may be null.
    std::string objection(std::string_view variant, const TorchBuild* row) const {
        const auto cuda = toolkit_of(variant, "cu");
        const auto rocm = toolkit_of(variant, "rocm");
        if (facts_.cuda && (rocm || variant == "xpu")) {
            return "cannot use NVIDIA GPUs";
        }
        if (facts_.rocm && (cuda || variant == "xpu")) {
            return "cannot use AMD GPUs";
        }
        if (variant == "ibm-power" && has_gpu(facts_)) {
            return "cannot use a GPU";
        }
        if (!cuda || !facts_.cuda) {
            return "";
        }
        if (std::string why = cuda_objection(*cuda, facts_); !why.empty() || row == nullptr) {
            return why;
        }
        std::vector<Level> missed = facts_.gpu;
        std::erase_if(missed, [&](Level gpu) { return covers(*row, gpu); });
        return missed.empty() ? "" : "has no code for " + gpus_in_words(missed);
    }

    TorchChoice accelerated() const {
        if (!table_.knows(release_)) {
            return refusal("this release is missing from lockstep's table of torch builds, so the "
                           "build for the target's GPU is not known");
        }
        Builds builds = builds_;
        std::erase_if(builds, [&](const TorchBuild* each) {
            return !toolkit_of(each->variant, facts_.cuda ? "cu" : "rocm");
        });
        if (builds.empty()) {
            return refusal(fmt::format("lockstep's table of torch builds has no {} build for {}",
                                       facts_.cuda ? "CUDA" : "ROCm", to_string(facts_.platform)));
        }
        const TorchBuild& any = *builds.front();
        std::erase_if(builds, [&](const TorchBuild* each) { return !glibc_fits(*each); });
        if (builds.empty()) {
            return from_conda(glibc_shortfall(any));
        }
        return facts_.cuda ? for_cuda(builds, *facts_.cuda)
                           : for_rocm(builds, facts_.rocm.value_or(Level{}));
    }

    TorchChoice for_cuda(const Builds& builds, Level driver) const {
        const TorchBuild* best = nullptr;
        std::vector<std::string> objections;
        std::string passed_over;
        for (const TorchBuild* build : builds) {
            if (const std::string why = objection(build->variant, build); !why.empty()) {
                objections.push_back(fmt::format("`{}` {}", build->variant, why));
                if (best != nullptr && toolkit_of(*build) <= driver && passed_over.empty()) {
                    passed_over = "; " + objections.back();
                }
            } else if (best == nullptr || toolkit_of(*build) <= driver) {
                best = build;
                passed_over.clear();
            }
        }
        if (best == nullptr) {
            return refusal(
                fmt::format("no build runs on the target's GPU: {}", join(objections, "; ")));
        }
        const std::string gpus = facts_.gpu.empty() ? "" : " and " + gpus_in_words(facts_.gpu);
        const std::string fit =
            toolkit_of(*best) <= driver
                ? fmt::format("the newest for a CUDA {} driver{}", driver.str(), gpus)
                : fmt::format("the nearest for a CUDA {} driver{}; a driver also runs newer builds "
                              "of its own major version, without their newest features",
                              driver.str(), gpus);
        return is_build(best->on_pypi ? "pypi" : index_of(best->variant), best->variant,
                        fmt::format("{} `{}` build, {}{}", best->on_pypi ? "PyPI's" : "PyTorch's",
                                    best->variant, fit, passed_over));
    }

    static TorchChoice for_rocm(const Builds& builds, Level rocm) {
        const TorchBuild* best = nullptr;
        std::vector<std::string> versions;
        for (const TorchBuild* build : builds) {
            const Level version = toolkit_of(*build);
            versions.push_back(version.str());
            best = version.major == rocm.major && version <= rocm ? build : best;
        }
        if (best == nullptr) {
            return refusal(fmt::format("it is built for ROCm {}, and the target has {}",
                                       list_in_words(versions), rocm.str()));
        }
        return is_build(index_of(best->variant), best->variant,
                        fmt::format("PyTorch's `{}` build, the {} for ROCm {}", best->variant,
                                    toolkit_of(*best) == rocm ? "one" : "nearest", rocm.str()));
    }

    const TorchTable& table_;
    const TargetFacts& facts_;
    Level release_;
    Builds builds_;
};

} // namespace

TorchTable::TorchTable(const std::vector<TorchBuild>& additions) {
    static const std::vector<TorchBuild> built_in = read_torch_builds(
        TomlValue::parse(embedded::torch_builds(), "torch_builds.toml").items.at(0));
    builds_ = built_in;
    for (const TorchBuild& added : additions) {
        const auto beside = [&](const TorchBuild& row) {
            return row.release == added.release && row.platform == added.platform;
        };
        std::erase_if(builds_, [&](const TorchBuild& row) {
            return beside(row) && row.variant == added.variant;
        });
        for (TorchBuild& row : builds_) {
            row.on_pypi = row.on_pypi && !(added.on_pypi && beside(row));
        }
        builds_.push_back(added);
    }
    releases_ = sort_unique(transformed(builds_, &TorchBuild::release));
}

bool TorchTable::knows(Level release) const {
    return std::binary_search(releases_.begin(), releases_.end(), release);
}

std::vector<const TorchBuild*> TorchTable::builds(Level release, Platform platform) const {
    Builds found;
    for (const TorchBuild& build : builds_) {
        if (build.release == release && build.platform == platform) {
            found.push_back(&build);
        }
    }
    std::ranges::stable_sort(found, {}, [](const TorchBuild* each) { return toolkit_of(*each); });
    return found;
}

const TorchBuild* TorchTable::nearest(std::string_view variant, Level release,
                                      Platform platform) const {
    const TorchBuild* below = nullptr;
    const TorchBuild* above = nullptr;
    for (const TorchBuild& build : builds_) {
        if (build.variant != variant || build.platform != platform) {
            continue;
        }
        if (build.release <= release) {
            below = below == nullptr || below->release < build.release ? &build : below;
        } else {
            above = above == nullptr || build.release < above->release ? &build : above;
        }
    }
    return below != nullptr ? below : above;
}

TorchChoice choose_torch(const TorchTable& table, const TargetFacts& facts, Level release,
                         std::string_view backend, std::string_view asker) {
    const Chooser chooser(table, facts, release);
    if (backend == "auto") {
        return chooser.automatic();
    }
    if (backend == "conda") {
        return from_conda("`torch-backend` asks for that");
    }
    if (backend == "pypi") {
        return chooser.on_pypi();
    }
    // PyTorch's `cpu` index has nothing for Power, where IBM's wheel is the CPU build.
    if (backend == "cpu" && facts.platform == Platform::linux_ppc64le) {
        TargetFacts without_gpu = facts;
        without_gpu.cuda = without_gpu.rocm = std::nullopt;
        return Chooser(table, without_gpu, release).named("ibm-power", asker);
    }
    return chooser.named(std::string(backend), asker);
}

std::string cuda_objection(Level built_for, const TargetFacts& facts) {
    if (facts.cuda && built_for.major > facts.cuda->major) {
        return fmt::format("needs a driver for CUDA {}, not {}", built_for.major,
                           facts.cuda->str());
    }
    // CUDA 13 cannot compile for anything before Turing.
    std::vector<Level> missed = facts.gpu;
    std::erase_if(missed, [&](Level gpu) { return built_for.major < 13 || gpu >= Level{7, 5}; });
    return missed.empty() ? "" : "has no code for " + gpus_in_words(missed);
}

std::optional<Level> leading_toolkit_version(std::string_view text) {
    const auto parts = split(text.substr(0, text.find_first_not_of("0123456789.")), '.');
    const auto first = parse_unsigned(parts[0]);
    if (!first || *first >= 10000) {
        return std::nullopt;
    }
    const auto number = static_cast<unsigned>(*first);
    if (parts.size() == 1) {
        return number < 10 ? Level{number, 0} : Level{number / 10, number % 10};
    }
    return Level{number, static_cast<unsigned>(parse_unsigned(parts[1]).value_or(0))};
}

bool has_gpu(const TargetFacts& facts) {
    return facts.cuda || facts.rocm;
}

} // namespace lockstep
