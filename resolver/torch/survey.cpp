#include "resolver/torch/survey.hpp"

#include "base/lists.hpp"
#include "base/text.hpp"
#include "packages/pypi/wheel_name.hpp"
#include "platforms/acceptance.hpp"
#include "platforms/torch_variant.hpp"
#include "resolver/torch/family.hpp"
#include "resolver/torch/outcome.hpp"

#include <algorithm>
#include <fmt/format.h>
#include <tuple>

namespace lockstep::resolver::torch {

bool Survey::look_into(Level series) {
    if (!routes_.is_unknown(series)) {
        return false;
    }
    learn(series);
    if (routes_.choice(series).source.empty()) {
        for (const Level older : series_on_pypi()) {
            if (older < series) {
                learn(older);
                if (!routes_.choice(older).source.empty()) {
                    break;
                }
            }
        }
    }
    return true;
}

void Survey::look_into_the_rest() {
    if (!routes_.allows_unknown()) {
        return;
    }
    const Level last = TorchTable().releases().back();
    std::vector<Level> wanted = series_on_pypi();
    if (routes_.open().empty()) {
        append_all(wanted, routes_.refused());
    } else {
        std::erase_if(wanted, [&](Level each) { return each <= last; });
    }
    for (const Level series : wanted) {
        learn(series);
    }
}

void Survey::learn(Level series) {
    if (!routes_.is_unknown(series)) {
        return;
    }
    routes_.mark_surveyed(series);
    if (spec_.facts.cuda || routes_.backend() == "pypi") {
        learn_from_pypi(series);
    }
    if (routes_.backend() == "auto") {
        learn_from_indexes(series);
    }
}

void Survey::learn_from_pypi(Level series) {
    const Platform platform = spec_.facts.platform;
    WheelIndex& index = sources_.index("pypi");
    const pypi::IndexFile* wheel = wheel_of(series, index);
    if (wheel == nullptr || routes_.table().on_pypi(series, platform) != nullptr) {
        return;
    }
    std::vector<pypi::Requirement> requirements;
    try {
        requirements = index.metadata(*wheel).requires_dist;
    } catch (const Error& failure) {
        if (failure.code() != ErrorCode::invalid_source) {
            throw;
        }
    }
    // The pins of CUDA depend on the platform, and not on the Python.
    const auto environment = marker_environment(spec_.facts, pypi::Version::parse("3.12"));
    std::erase_if(requirements,
                  [&](const auto& each) { return !each.marker.evaluate(environment); });
    const std::string variant = pypi_variant(routes_.table(), series, platform, requirements);
    if (!variant.empty()) {
        TorchBuild build = routes_.table().likely_build(series, variant, platform);
        build.on_pypi = true;
        routes_.add(build);
    }
}

void Survey::learn_from_indexes(Level series) {
    const TargetFacts& facts = spec_.facts;
    const auto consider = [&](const std::string& variant, bool is_a_guess) {
        const TorchBuild build = routes_.table().likely_build(series, variant, facts.platform);
        if (routes_.choice(series).backend != variant &&
            routes_.choice_with(build).backend == variant &&
            index_has(variant, series, is_a_guess)) {
            routes_.add(build);
        }
    };
    const std::string own = variant_for(facts);
    const std::vector<std::string> variants = likely_variants(series);
    for (const std::string& variant : variants) {
        const auto chosen = toolkit_of(routes_.choice(series).backend);
        if (chosen && chosen <= toolkit_of(own)) {
            return;
        }
        consider(variant, false);
    }
    const auto is_older = [&](const std::string& each) {
        return toolkit_of(each) < toolkit_of(own);
    };
    if (routes_.choice(series).source.empty() && std::ranges::all_of(variants, is_older)) {
        consider(own, true);
    }
}

/// Variants that are known to have an index, in the order in which the target would take them.
std::vector<std::string> Survey::likely_variants(Level series) const {
    const TorchTable table(spec_.policy.torch_builds);
    const std::string_view device = device_for(spec_.facts);
    const std::string own = variant_for(spec_.facts);
    const auto of_release = [&](Level release) {
        return table.variants(device, Platform::linux_64, release);
    };
    std::vector<std::string> variants;
    for (const Level release : table.releases()) {
        if (release <= series && !of_release(release).empty()) {
            variants = of_release(release);
        }
    }
    if (contains(table.variants(device, Platform::linux_64), own)) {
        add_once(variants, own);
    }
    for (const Level release : spec_.facts.rocm ? rocm_releases() : std::vector<Level>()) {
        if (!variants.empty() && release > toolkit_of(variants.front())) {
            add_once(variants, "rocm" + release.str());
        }
    }
    std::ranges::sort(variants, {}, [](const std::string& each) { return toolkit_of(each); });
    const auto newer = std::ranges::find_if(
        variants, [&](const std::string& each) { return toolkit_of(each) > toolkit_of(own); });
    std::reverse(variants.begin(), newer);
    return variants;
}

bool Survey::index_has(const std::string& variant, Level series, bool is_a_guess) const {
    const std::string source = "pytorch-" + variant;
    try {
        return wheel_of(series, sources_.index(source)) != nullptr;
    } catch (const Error& failure) {
        // The bucket forbids a folder that it lacks.
        if (is_a_guess && failure.code() == ErrorCode::unauthorized) {
            return false;
        }
        throw SourceFailure(failure, source);
    }
}

/// Those with a release that the manifest allows, newest first.
std::vector<Level> Survey::series_on_pypi() const {
    std::vector<Level> found;
    for (const pypi::IndexFile& file : sources_.index("pypi").files("torch")) {
        const auto wheel = pypi::WheelNameParts::try_parse(file.filename);
        if (wheel && routes_.allows(wheel->version)) {
            add_once(found, series_of(wheel->version));
        }
    }
    std::ranges::sort(found, std::greater());
    return found;
}

/// The wheel of a series that a solve is likeliest to read, or null if the platform has none.
const pypi::IndexFile* Survey::wheel_of(Level series, WheelIndex& index) const {
    const std::set<std::string> platforms = accepted_platforms(spec_.facts);
    const auto python = split(spec_.python, '.');
    const std::string interpreter = python.size() > 1 ? fmt::format("cp3{}-", python[1]) : "";
    const pypi::IndexFile* best = nullptr;
    std::tuple<bool, pypi::Version, std::string> best_rank;
    for (const pypi::IndexFile& file : index.files("torch")) {
        const auto wheel = pypi::WheelName::try_parse(file.filename);
        if (!wheel || series_of(wheel->version) != series ||
            std::ranges::none_of(wheel->tags, [&](const std::string& tag) {
                return platforms.contains(tag.substr(tag.rfind('-') + 1));
            })) {
            continue;
        }
        const bool is_likely = wheel->tag_sets.starts_with(interpreter) && !file.yanked &&
                               routes_.allows(wheel->version);
        auto rank = std::tuple(is_likely, wheel->version, std::string(file.filename));
        if (best == nullptr || best_rank < rank) {
            best = &file;
            best_rank = std::move(rank);
        }
    }
    return best;
}

} // namespace lockstep::resolver::torch
