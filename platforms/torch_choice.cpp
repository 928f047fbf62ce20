#include "platforms/torch_choice.hpp"

#include "base/document/toml_value.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "platforms/torch_variant.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <map>

namespace lockstep {
namespace embedded {
std::string_view torch_builds();
}

namespace {

using Builds = std::vector<const TorchBuild*>;

/// The versions of ROCm that one driver runs.
struct RocmSpan {
    Level oldest;
    Level newest;
};

struct BuiltInRows {
    std::vector<TorchBuild> builds;
    std::map<Level, RocmSpan> rocm_drivers;
};

const BuiltInRows& built_in_rows() {
    static const BuiltInRows rows = [] {
        const TomlValue document = TomlValue::parse(embedded::torch_builds(), "torch_builds.toml");
        BuiltInRows read{.builds = read_torch_builds(*document.find("torch-builds"))};
        for (const TomlValue& driver : members_in(document.find("rocm-drivers"))) {
            read.rocm_drivers[Level::parse(driver.key)] = {driver.items.at(0).parsed(Level::parse),
                                                           driver.items.at(1).parsed(Level::parse)};
        }
        return read;
    }();
    return rows;
}

/// A driver that the matrix lacks runs what the one before it does, and its own release.
RocmSpan rocm_span(Level driver) {
    const auto& drivers = built_in_rows().rocm_drivers;
    const auto after = drivers.upper_bound(driver);
    RocmSpan span = after == drivers.begin() ? RocmSpan{driver, driver} : std::prev(after)->second;
    span.oldest = std::min(span.oldest, Level{driver.major, 0});
    span.newest = std::max(span.newest, driver);
    return span;
}

Level toolkit_in(const TorchBuild& build) {
    return toolkit_of(build.variant).value_or(Level{});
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
        const TorchBuild* row = table_.on_pypi(release_, facts_.platform);
        if (!has_gpu(facts_)) {
            return choice;
        }
        if (row == nullptr) {
            choice.warning = unknown_fit("PyPI's build");
        } else if (row->variant == "cpu") {
            return refusal(
                fmt::format("PyPI's wheel for {} cannot use a GPU", to_string(facts_.platform)));
        } else if (const std::string why = objection(row->variant, row); !why.empty()) {
            return refusal(
                fmt::format("PyPI's wheel is the `{}` build, which {}", row->variant, why));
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
        const auto toolkit = toolkit_of(variant);
        const bool accelerated = toolkit.has_value();
        const char* caveat =
            !accelerated && has_gpu(facts_) ? "; it will not use the target's GPU" : "";
        TorchChoice choice =
            is_build(index_of(variant), variant,
                     fmt::format("the `{}` build, as {} asks{}", variant, asker, caveat));
        if (accelerated && !has_gpu(facts_)) {
            choice.warning = fmt::format(
                "the target has no GPU, so the large `{}` build will only use its CPUs", variant);
        } else if (toolkit && facts_.rocm && *toolkit < rocm_span(*facts_.rocm).oldest) {
            choice.warning =
                fmt::format("AMD no longer supports the `{}` build on a ROCm {} driver", variant,
                            facts_.rocm->str());
        } else if (accelerated && row == nullptr && !facts_.gpu.empty()) {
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
        const std::string_view device = device_of(variant);
        const auto toolkit = toolkit_of(variant);
        if (facts_.cuda && (device == "rocm" || device == "xpu")) {
            return "cannot use NVIDIA GPUs";
        }
        if (facts_.rocm && (device == "cu" || device == "xpu")) {
            return "cannot use AMD GPUs";
        }
        if (variant == "ibm-power" && has_gpu(facts_)) {
            return "cannot use a GPU";
        }
        if (toolkit && facts_.rocm && *toolkit > rocm_span(*facts_.rocm).newest) {
            return fmt::format("is too new for a ROCm {} driver", facts_.rocm->str());
        }
        if (!toolkit || !facts_.cuda) {
            return "";
        }
        if (std::string why = cuda_objection(*toolkit, facts_); !why.empty() || row == nullptr) {
            return why;
        }
        std::vector<Level> missed = facts_.gpu;
        std::erase_if(missed, [&](Level gpu) { return covers(*row, gpu); });
        return missed.empty() ? "" : "has no code for " + gpus_in_words(missed);
    }

    TorchChoice accelerated() const {
        if (!table_.knows(release_)) {
            return refusal("this release is missing from lockstep's table of torch builds, and its "
                           "sources show no build for the target's GPU");
        }
        Builds builds = builds_;
        std::erase_if(builds, [&](const TorchBuild* each) {
            return device_of(each->variant) != device_for(facts_);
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
                if (best != nullptr && toolkit_in(*build) <= driver && passed_over.empty()) {
                    passed_over = "; " + objections.back();
                }
            } else if (best == nullptr || toolkit_in(*build) <= driver) {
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
            toolkit_in(*best) <= driver
                ? fmt::format("the newest for a CUDA {} driver{}", driver.str(), gpus)
                : fmt::format("the nearest for a CUDA {} driver{}; a driver also runs newer builds "
                              "of its own major version, without their newest features",
                              driver.str(), gpus);
        return is_build(best->on_pypi ? "pypi" : index_of(best->variant), best->variant,
                        fmt::format("{} `{}` build, {}{}", best->on_pypi ? "PyPI's" : "PyTorch's",
                                    best->variant, fit, passed_over));
    }

    static TorchChoice for_rocm(const Builds& builds, Level rocm) {
        const RocmSpan span = rocm_span(rocm);
        const TorchBuild* best = nullptr;
        std::vector<std::string> versions;
        for (const TorchBuild* build : builds) {
            const Level version = toolkit_in(*build);
            versions.push_back(version.str());
            if (span.oldest <= version && version <= span.newest &&
                (best == nullptr || version <= rocm)) {
                best = build;
            }
        }
        if (best == nullptr) {
            return refusal(fmt::format(
                "it is built for ROCm {}, and a ROCm {} driver runs {} to {}",
                list_in_words(versions), rocm.str(), span.oldest.str(), span.newest.str()));
        }
        return is_build(
            index_of(best->variant), best->variant,
            fmt::format("PyTorch's `{}` build, the {} for ROCm {}{}", best->variant,
                        toolkit_in(*best) == rocm ? "one" : "nearest", rocm.str(),
                        toolkit_in(*best) > rocm ? ", whose driver AMD supports it on" : ""));
    }

    const TorchTable& table_;
    const TargetFacts& facts_;
    Level release_;
    Builds builds_;
};

} // namespace

TorchTable::TorchTable(const std::vector<TorchBuild>& additions)
    : builds_(built_in_rows().builds),
      releases_(sort_unique(transformed(builds_, &TorchBuild::release))) {
    for (const TorchBuild& added : additions) {
        add(added);
    }
}

void TorchTable::add(const TorchBuild& added) {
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
    releases_.push_back(added.release);
    releases_ = sort_unique(std::move(releases_));
}

void TorchTable::drop_from(Level release, std::string_view variant) {
    std::erase_if(builds_, [&](const TorchBuild& row) {
        return row.release == release && device_of(row.variant) == device_of(variant) &&
               toolkit_of(row.variant) >= toolkit_of(variant);
    });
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
    std::ranges::stable_sort(found, {}, [](const TorchBuild* each) { return toolkit_in(*each); });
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

const TorchBuild* TorchTable::on_pypi(Level release, Platform platform) const {
    return first_where(builds_, [&](const TorchBuild& row) {
        return row.on_pypi && row.release == release && row.platform == platform;
    });
}

std::vector<std::string> TorchTable::variants(std::string_view device, Platform platform,
                                              std::optional<Level> release) const {
    std::vector<std::string> found;
    for (const TorchBuild& row : builds_) {
        if (row.platform == platform && device_of(row.variant) == device &&
            row.release == release.value_or(row.release)) {
            add_once(found, row.variant);
        }
    }
    std::ranges::stable_sort(found, {}, [](const std::string& each) { return toolkit_of(each); });
    return found;
}

TorchBuild TorchTable::likely_build(Level release, const std::string& variant,
                                    Platform platform) const {
    TorchBuild build{.release = release, .variant = variant, .platform = platform};
    for (const std::string& known : variants(device_of(variant), platform)) {
        if (toolkit_of(known) <= toolkit_of(variant)) {
            const TorchBuild& like = *nearest(known, release, platform);
            build.gpu = like.gpu;
            build.ptx = like.ptx;
        }
    }
    return build;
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

std::string pypi_variant(const TorchTable& table, Level release, Platform platform,
                         const std::vector<pypi::Requirement>& requirements) {
    if (const TorchBuild* row = table.on_pypi(release, platform)) {
        return row->variant;
    }
    const std::string required = variant_required_by(requirements);
    const TorchBuild* cpu = table.nearest("cpu", release, platform);
    return required.empty() && cpu != nullptr && cpu->on_pypi ? "cpu" : required;
}

std::vector<Level> rocm_releases() {
    return transformed(built_in_rows().rocm_drivers, [](const auto& each) { return each.first; });
}

bool has_gpu(const TargetFacts& facts) {
    return facts.cuda || facts.rocm;
}

} // namespace lockstep
