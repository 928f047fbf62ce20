#include "resolver/explain/no_candidates.hpp"

#include "base/error.hpp"
#include "base/lists.hpp"
#include "base/text.hpp"
#include "base/url.hpp"
#include "lockfiles/spec/site.hpp"
#include "resolver/candidates/pins.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

using Reason = Rejection::Reason;

std::string quoted_sources(const std::vector<std::string>& sources, std::string_view last) {
    return list_in_words(each_in_backticks(transformed(sources, without_credentials)), last);
}

std::string manifest_place(const Graph& graph) {
    return graph.rules().spec().manifest.place();
}

bool would_meet(const std::vector<const Dependency*>& dependencies, const Rejection& rejection) {
    return std::ranges::all_of(dependencies, [&](const Dependency* each) {
        return rejection.record != nullptr
                   ? each->spec && each->spec->matches(*rejection.record)
                   : each->requirement && each->requirement->specifiers.contains(rejection.version);
    });
}

std::string version_of(const Rejection& rejection) {
    return rejection.record != nullptr ? rejection.record->version.str() : rejection.version.str();
}

bool is_older(const Rejection* a, const Rejection* b) {
    return a->record != nullptr ? a->record->version < b->record->version : a->version < b->version;
}

std::string target_python(Graph& graph) {
    const PythonScope* scope = graph.scope();
    return graph.rules().uses_conda() ? scope->abi().version.str() : scope->newest().str();
}

/// What a version's wheels were built for: their platforms if one suits this Python, else their
/// Pythons.
NoCandidates describe_tags(const Package& package, const pypi::Version& version, Graph& graph) {
    const TargetFacts& facts = graph.rules().spec().facts;
    const std::set<std::string> interpreters = accepted_interpreters(graph.scope()->abi());
    std::set<std::string> platforms;
    std::set<std::string> pythons;
    for (const Rejection& rejection : package.rejections()) {
        const auto wheel = rejection.version == version && rejection.file != nullptr
                               ? pypi::WheelName::try_parse(rejection.file->filename)
                               : std::nullopt;
        for (const std::string& tag : wheel ? wheel->tags : std::vector<std::string>()) {
            const std::size_t end = tag.rfind('-');
            if (interpreters.contains(tag.substr(0, end))) {
                platforms.insert(tag.substr(end + 1));
            }
            pythons.insert(tag.substr(0, end));
        }
    }
    if (platforms.empty()) {
        return {.causes = {fmt::format("no wheel for Python {}; {} has wheels for {}",
                                       graph.scope()->abi().version.str(), version.str(),
                                       list_in_words({pythons.begin(), pythons.end()}))},
                .hint = fmt::format("set `python` in {} to a version that it was built for",
                                    manifest_place(graph)),
                .blames_python = true};
    }
    const std::string glibc = facts.glibc ? " with glibc " + facts.glibc->str() : "";
    return {
        {fmt::format("no wheel for {}{}; {} has wheels for {}", to_string(facts.platform), glibc,
                     version.str(), list_in_words({platforms.begin(), platforms.end()}))},
        fmt::format(
            "check the target's `platform`{}, or ask for another version or for conda's build",
            facts.glibc ? " and `glibc` (`manylinux_2_28` needs glibc 2.28)" : "")};
}

NoCandidates describe_unbuilt(const Package& package, const pypi::Version& version, Graph& graph) {
    const bool has_wheels = std::ranges::any_of(package.rejections(), [&](const Rejection& each) {
        return each.reason == Reason::tags && each.version == version;
    });
    const std::string wheels =
        has_wheels ? describe_tags(package, version, graph).causes[0] : "no wheel";
    return {{wheels + ", and `only-binary` rules out its sdist"},
            fmt::format("to build it from source, add this to {}:\n{}\nfrom-source = true",
                        graph.rules().spec().manifest.name,
                        graph.rules().spec().manifest.heading("build." + package.name))};
}

NoCandidates describe_undated(const std::string& channel, const Graph& graph) {
    std::vector<std::string> exempt = graph.rules().spec().policy.exclude_newer_exempt;
    exempt.push_back(without_credentials(channel));
    return {{fmt::format("`{}` gives no date, which `exclude-newer` needs", exempt.back())},
            fmt::format("to take its files whatever their age, write this in {}:\n"
                        "exclude-newer-exempt = [\"{}\"]",
                        manifest_place(graph), join(exempt, "\", \""))};
}

/// The end of a sentence that starts with the package and its versions.
NoCandidates describe(const Rejection& newest, const Package& package, Graph& graph) {
    const auto& cutoff = graph.rules().spec().policy.exclude_newer;
    switch (newest.reason) {
    case Reason::source_only:
        return {{"only a placeholder, which cannot be built"}};
    case Reason::tags:
        return describe_tags(package, newest.version, graph);
    case Reason::only_binary:
        return describe_unbuilt(package, newest.version, graph);
    case Reason::python:
        return {.causes = {fmt::format("needs Python `{}`, and the target has {}", newest.detail,
                                       target_python(graph))},
                .hint = fmt::format("change `python` in {}, or ask for another version of `{}`",
                                    manifest_place(graph), package.name),
                .blames_python = true};
    case Reason::date:
        if (newest.record != nullptr && !newest.record->upload_time()) {
            return describe_undated(newest.record->channel, graph);
        }
        return {
            {fmt::format("not known to be published by {}", cutoff.value_or(Timestamp()).str())},
            graph.rules().spec().policy.exclude_newer_span.empty()
                ? "move `exclude-newer` to a later date"
                : "shorten the span of `exclude-newer`, or count it from today with `lockstep lock "
                  "--upgrade`"};
    case Reason::yanked:
        return {{fmt::format("yanked by the publisher{}",
                             newest.detail.empty() ? "" : " (" + newest.detail + ")")},
                fmt::format("to take it all the same, add \"{}=={}\" to `pypi`", package.name,
                            version_of(newest))};
    case Reason::prerelease:
        return {{"a pre-release, which `prerelease` rules out"},
                "set `prerelease = \"if-necessary\"` in " + manifest_place(graph)};
    case Reason::unsuitable:
        if (newest.is_by_pin) {
            return {{newest.detail},
                    fmt::format("`lockstep import` wrote that pin: delete its line in {} to let "
                                "the package move",
                                manifest_place(graph))};
        }
        if (newest.record != nullptr &&
            !object_by_site(graph.rules().spec(), *newest.record).empty()) {
            return {{newest.detail},
                    "ask for builds for that MPI, or change `provided` in " +
                        manifest_place(graph)};
        }
        return {{newest.detail}, fmt::format("ask for another version of `{}`", package.name)};
    case Reason::constraint:
        break;
    }
    return {{fmt::format("ruled out by the constraint `{}`", newest.detail)},
            "relax that constraint"};
}

NoCandidates explain_fact(const Dependency& dependency, Graph& graph) {
    const Package& package = *dependency.package;
    if (package.name == "python") {
        return {{"the target has Python " + target_python(graph)},
                "change `python` in " + manifest_place(graph)};
    }
    if (const ProvidedPackage* provided = find_provided(graph.rules().spec(), package.name)) {
        const bool needs_build = dependency.spec && !dependency.spec->build.empty();
        return {{"the site provides " + provided_title(*provided)},
                fmt::format("if the site has one that fits, write its {} in `provided` in {}; "
                            "without that entry, conda's is installed",
                            needs_build ? "version and conda's name for its build" : "version",
                            manifest_place(graph))};
    }
    const std::map<std::string, std::string> settings{
        {"__cuda", "cuda"}, {"__glibc", "glibc"}, {"__osx", "macos"}, {"__archspec", "cpu"}};
    const std::string* setting = find_in(settings, package.name);
    const std::string& label = setting != nullptr ? *setting : package.name;
    const std::string hint =
        fmt::format("set the target's `{}` in {}, if its machines have what is needed",
                    setting != nullptr ? *setting : "platform", manifest_place(graph));
    if (package.candidates.empty()) {
        return {{fmt::format("the target has no `{}`", label)}, hint};
    }
    const conda::Record& fact = *package.candidates[0].record();
    return {{fmt::format("the target has {} {}", label,
                         package.name == "__archspec" ? fact.build : fact.version.str())},
            hint};
}

NoCandidates explain_absence(const Package& package, Graph& graph) {
    const Rules& rules = graph.rules();
    const bool conda =
        package.ecosystem == Ecosystem::conda || rules.request().conda_only.contains(package.name);
    std::vector<std::string> sources =
        conda ? rules.channels_for(package.name) : rules.indexes_for(package.name);
    if (!conda) {
        append_all(sources, rules.spec().sources.find_links);
    }
    if (sources.empty()) {
        return {{fmt::format("there is nowhere to look for `{}`, since `{}` is empty", package.name,
                             conda ? "channels" : "indexes")},
                package.name == "python" ? "add a channel, or set `interpreter = \"system\"`"
                                         : "add a source in " + manifest_place(graph)};
    }
    return {
        {fmt::format("there is no `{}` on {}{}", package.name, quoted_sources(sources, "or"),
                     conda ? " for " + to_string(rules.spec().facts.platform) : "")},
        fmt::format("check the spelling, or add the {} that has it", conda ? "channel" : "index")};
}

/// For a dependency that names a channel from which its package does not come.
NoCandidates explain_other_channel(const Dependency& dependency, const Rules& rules) {
    const std::string& name = dependency.package->name;
    const std::string& written = dependency.spec.value().channel;
    const std::string known = rules.channel_called(written);
    const std::string channel = without_credentials(known.empty() ? written : known);
    const auto& sources = dependency.package->sources;
    return {{known.empty()
                 ? fmt::format("`{}` is not one of the target's channels", channel)
                 : fmt::format(
                       "`{}` comes from {}, and not from `{}`", name,
                       quoted_sources(sources.empty() ? rules.channels_for(name) : sources, "or"),
                       channel)},
            fmt::format("to take it from there, ask for \"{}::{}\" in `conda`", channel, name)};
}

/// The versions that exist, with the builds if it was the build that did not match.
std::string describe_offer(const Dependency& dependency) {
    const Package& package = *dependency.package;
    std::vector<std::string> versions;
    std::vector<std::string> builds;
    for (auto candidate = package.candidates.rbegin(); candidate != package.candidates.rend();
         ++candidate) {
        versions.push_back(candidate->version_text());
        if (dependency.spec && dependency.spec->version.contains(candidate->record()->version)) {
            const conda::Record& record = *candidate->record();
            builds.push_back(
                dependency.spec->flags.empty()
                    ? record.build
                    : fmt::format("{} (flags: {})", record.build,
                                  record.flags.empty() ? "none" : join(record.flags, " ")));
        }
    }
    if (!builds.empty()) {
        builds.erase(builds.begin(), builds.end() - static_cast<std::ptrdiff_t>(
                                                        std::min<std::size_t>(builds.size(), 4)));
        return fmt::format("no build matches `{}`; there are builds such as {}", dependency.text,
                           list_in_words(builds));
    }
    const std::string where =
        package.sources.empty() ? "conda" : quoted_sources(package.sources, "and");
    if (versions.empty()) {
        return fmt::format("no version on {} matches `{}`", where, dependency.text);
    }
    return fmt::format("no version on {} matches `{}`; the target can have {} {}", where,
                       dependency.text, package.name, version_span(versions));
}

/// The newest version in `source` that meets every dependency, or "".
std::string version_in(const std::string& source,
                       const std::vector<const Dependency*>& dependencies, const Rules& rules) try {
    const Package& package = *dependencies[0]->package;
    std::vector<Rejection> offers;
    if (package.ecosystem == Ecosystem::conda) {
        for (const std::string& subdir : rules.subdirs()) {
            for (const conda::Record& record :
                 rules.sources().channel(source).records(subdir, package.name)) {
                offers.push_back({.record = &record});
            }
        }
    } else {
        for (const pypi::IndexFile& file : rules.sources().index(source).files(package.name)) {
            if (const auto version = pypi::file_version(file.filename, package.name)) {
                offers.push_back({.version = *version});
            }
        }
    }
    const Rejection* best = nullptr;
    for (const Rejection& offer : offers) {
        if ((best == nullptr || is_older(best, &offer)) && would_meet(dependencies, offer)) {
            best = &offer;
        }
    }
    return best != nullptr ? version_of(*best) : "";
} catch (const Error&) {
    return "";
}

/// A later source that has what the first one with the name lacks.
NoCandidates explain_hidden(const std::vector<const Dependency*>& dependencies,
                            const Rules& rules) {
    const Package& package = *dependencies[0]->package;
    const bool conda = package.ecosystem == Ecosystem::conda;
    const auto order = conda ? rules.channels_for(package.name) : rules.indexes_for(package.name);
    auto source =
        package.sources.empty() ? order.end() : std::ranges::find(order, package.sources.back());
    for (source += source == order.end() ? 0 : 1; source != order.end(); ++source) {
        const std::string version = version_in(*source, dependencies, rules);
        if (version.empty()) {
            continue;
        }
        const std::string later = without_credentials(*source);
        return {
            {fmt::format("`{}` has {} {}, but `{}` hides it: by {} priority, the first to have a "
                         "name supplies it",
                         later, package.name, version, without_credentials(package.sources.back()),
                         conda ? "strict channel" : "index")},
            conda
                ? fmt::format("ask for \"{}::{}\" in `conda`, or change the order of `channels`",
                              later, package.name)
                : fmt::format("to take it from there, add this to {}:\n{}\n{} = \"{}\"",
                              rules.spec().manifest.name,
                              rules.spec().manifest.heading("package-index"), package.name, later)};
    }
    return {};
}

/// An index is too large to list, so misspellings are compared with well-known projects first.
constexpr std::string_view well_known =
    "torch torchvision torchaudio torchmetrics triton lightning transformers datasets accelerate "
    "numpy scipy pandas matplotlib seaborn scikit-learn scikit-image pillow opencv-python tqdm "
    "jupyterlab notebook ipython tensorboard tensorflow requests pyyaml einops wandb pytest "
    "poptorch";

/// Modules that beginners try to install. A near name would be a stranger's package.
constexpr std::string_view standard_modules =
    "argparse collections copy csv datetime functools glob io itertools json logging math "
    "multiprocessing os pathlib pickle random re shutil socket sqlite3 string subprocess sys "
    "threading time tkinter typing urllib";

std::string other_spelling(const Package& package, Graph& graph) {
    const conda::ProjectNames& names = graph.rules().names();
    if (package.ecosystem == Ecosystem::pypi) {
        // Names that people take from an `import` line.
        static const std::map<std::string, std::string> modules{
            {"bs4", "beautifulsoup4"},   {"cv2", "opencv-python"},    {"pil", "pillow"},
            {"skimage", "scikit-image"}, {"sklearn", "scikit-learn"}, {"yaml", "pyyaml"}};
        const std::string* project = find_in(modules, package.name);
        return project != nullptr ? *project : names.listed_project(package.name);
    }
    for (const std::string& name : names.conda_names_of(replace_all(package.name, "_", "-"))) {
        if (!graph.conda_package(name).candidates.empty()) {
            return name;
        }
    }
    return "";
}

/// For a package without candidates, a hint at the name that was probably meant, if there is one.
NoCandidates suggest_name(const Package& package, Graph& graph) {
    const Rules& rules = graph.rules();
    const bool conda = package.ecosystem == Ecosystem::conda;
    if (contains(split_words(standard_modules), package.name)) {
        return {.hint = fmt::format("`{0}` comes with Python: leave it out, and just `import {0}`",
                                    package.name)};
    }
    if (const std::string name = other_spelling(package, graph);
        !name.empty() && name != package.name) {
        return {.hint = fmt::format("did you mean `{}`? That is its name {}", name,
                                    conda ? "in conda's channels" : "as a wheel"),
                .hint_kind = HintKind::correct_spelling};
    }
    if (!package.rejections().empty()) {
        return {};
    }
    if (!conda && rules.uses_conda() && !graph.conda_package(package.name).candidates.empty() &&
        package.conda_twins.empty()) {
        return {
            .hint = fmt::format(
                "conda has a package `{0}`: ask for it with `lockstep add --conda {0}`, or under "
                "`conda` in place of `pypi`",
                package.name)};
    }
    std::vector<std::string> known;
    if (!conda) {
        const auto words = split_words(well_known);
        known.assign(words.begin(), words.end());
    }
    for (const std::string& channel : rules.channels_for(package.name)) {
        for (const std::string& subdir : rules.subdirs()) {
            append_all(known, rules.sources().channel(channel).names(subdir));
        }
    }
    const auto near = nearest(package.name, known);
    if (!near || *near == package.name) {
        return {};
    }
    const std::string project = conda ? "" : rules.names().listed_project(*near);
    return {.hint = fmt::format("did you mean `{}`?", project.empty() ? *near : project),
            .hint_kind = HintKind::correct_spelling};
}

/// If the pinned release itself is among them, what speaks against it is all that matters.
void keep_only_pinned(std::vector<const Rejection*>& rejections, const Package& package,
                      const TargetSpec& spec) {
    const Pin* pin = find_in(spec.policy.conda_pins, package.name);
    const auto is_pinned = [&](const Rejection* each) {
        return each->record == nullptr ? is_pinned_release(spec, package.name, each->version)
                                       : pin != nullptr && pin->version == version_of(*each);
    };
    if (std::ranges::any_of(rejections, is_pinned)) {
        std::erase_if(rejections, std::not_fn(is_pinned));
    }
}

} // namespace

std::string version_span(std::vector<std::string> ascending) {
    ascending.erase(std::unique(ascending.begin(), ascending.end()), ascending.end());
    return ascending.size() <= 3 ? list_in_words(ascending)
                                 : fmt::format("{} to {}", ascending.front(), ascending.back());
}

std::string describe_rejection(const Rejection& rejection, const Package& package, Graph& graph) {
    return describe(rejection, package, graph).causes[0];
}

NoCandidates explain_rejections(const std::vector<const Dependency*>& dependencies, Graph& graph) {
    const Package& package = *dependencies[0]->package;
    std::map<std::string, const Rejection*> by_version;
    for (const Rejection& rejection : package.rejections()) {
        if (would_meet(dependencies, rejection)) {
            const Rejection*& telling = by_version[version_of(rejection)];
            telling =
                telling == nullptr || rejection.reason > telling->reason ? &rejection : telling;
        }
    }
    for (const Candidate& candidate : package.candidates) {
        by_version.erase(candidate.is_distribution() ? candidate.version_text() : "");
    }
    std::map<Reason, std::vector<const Rejection*>, std::greater<>> by_reason;
    for (const auto& [version, rejection] : by_version) {
        by_reason[rejection->reason].push_back(rejection);
    }
    NoCandidates found;
    for (auto& [reason, rejections] : by_reason) {
        std::sort(rejections.begin(), rejections.end(), is_older);
        keep_only_pinned(rejections, package, graph.rules().spec());
        const auto versions = transformed(rejections, [](auto* each) { return version_of(*each); });
        const NoCandidates part = describe(*rejections.back(), package, graph);
        found.causes.push_back(
            fmt::format("{} {}: {}", package.name, version_span(versions), part.causes[0]));
        found.hint = found.hint.empty() ? part.hint : found.hint;
        found.blames_python |= part.blames_python;
    }
    if (NoCandidates hidden = explain_hidden(dependencies, graph.rules()); !hidden.causes.empty()) {
        found.causes.push_back(hidden.causes[0]);
        found.hint = hidden.hint;
    }
    return found;
}

NoCandidates explain_no_candidates(const Dependency& dependency, Graph& graph) {
    const Package& package = *dependency.package;
    if (package.is_virtual || (!dependency.spec && !dependency.requirement)) {
        return explain_fact(dependency, graph);
    }
    if (dependency.channel == Dependency::Channel::other) {
        return explain_other_channel(dependency, graph.rules());
    }
    NoCandidates found;
    if (package.candidates.empty() && package.rejections().empty()) {
        found = explain_absence(package, graph);
    } else if (found = explain_rejections({&dependency}, graph); found.causes.empty()) {
        found.causes = {describe_offer(dependency)};
    }
    if (package.candidates.empty()) {
        if (NoCandidates suggestion = suggest_name(package, graph); !suggestion.hint.empty()) {
            suggestion.causes = std::move(found.causes);
            return suggestion;
        }
    }
    return found;
}

} // namespace lockstep::resolver
