#include "resolver/explain/suggestions.hpp"

#include "base/text.hpp"

#include <algorithm>
#include <fmt/format.h>

namespace lockstep::resolver {
namespace {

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

/// Names that people take from an `import` line.
const std::map<std::string, std::string>& import_names() {
    static const std::map<std::string, std::string> names{
        {"bs4", "beautifulsoup4"},   {"cv2", "opencv-python"},    {"pil", "pillow"},
        {"skimage", "scikit-image"}, {"sklearn", "scikit-learn"}, {"yaml", "pyyaml"}};
    return names;
}

std::string other_spelling(const Package& package, Graph& graph) {
    const conda::ProjectNames& names = graph.rules().names();
    if (package.ecosystem == Ecosystem::pypi) {
        const auto imported = import_names().find(package.name);
        return imported != import_names().end() ? imported->second
                                                : names.listed_project(package.name);
    }
    for (const std::string& name : names.conda_names_of(replace_all(package.name, "_", "-"))) {
        if (!graph.conda_package(name).candidates.empty()) {
            return name;
        }
    }
    return "";
}

} // namespace

NoCandidates suggest_name(const Package& package, Graph& graph) {
    const Rules& rules = graph.rules();
    const bool conda = package.ecosystem == Ecosystem::conda;
    if (std::ranges::count(split_words(standard_modules), package.name) > 0) {
        return {.hint = fmt::format("`{0}` comes with Python: leave it out, and just `import {0}`",
                                    package.name)};
    }
    if (const std::string name = other_spelling(package, graph);
        !name.empty() && name != package.name) {
        return {.hint = fmt::format("did you mean `{}`? That is its name {}", name,
                                    conda ? "in conda's channels" : "as a wheel"),
                .hint_kind = HintKind::correct_spelling};
    }
    if (!package.rejections.empty()) {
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
            const auto names = rules.sources().channel(channel).names(subdir);
            known.insert(known.end(), names.begin(), names.end());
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

} // namespace lockstep::resolver
