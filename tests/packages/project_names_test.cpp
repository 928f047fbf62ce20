#include "packages/conda/project_names.hpp"

#include "base/text.hpp"
#include "packages/pypi/name.hpp"

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators_all.hpp>

#include <algorithm>
#include <set>

namespace lockstep::embedded {
std::string_view project_names();
} // namespace lockstep::embedded

namespace lockstep::conda {

using Text = std::string;
using Names = std::vector<Text>;

TEST_CASE("a conda package is tied to the project that it installs", "[conda]") {
    const auto [channel, name, depends, project] = GENERATE(table<Text, Text, Text, Text>({
        {"conda-forge", "numpy", "python >=3.12", "numpy"},
        {"conda-forge", "zope.event_x", "python_abi 3.12.*", "zope-event-x"},
        {"conda-forge", "ffmpeg", "python-tzdata", ""},
        {"conda-forge", "_mutex", "python", ""},
        {"conda-forge", "pytorch", "python", "torch"},
        {"conda-forge", "pytorchrl", "python", "torchrl"},
        {"conda-forge", "python-cudnn-frontend", "python", "nvidia-cudnn-frontend"},
        {"conda-forge", "nvidia-apex", "python", "apex"},
        {"conda-forge", "pymace", "python", "mace-torch"},
        {"conda-forge", "faiss", "python", ""},
        {"conda-forge", "pytorch-gpu", "python", ""},
        {"conda-forge", "graphviz", "python", ""},
        {"conda-forge", "torchvision", "python", "torchvision"},
        {"rocketce", "pytorch", "python", ""},
        {"rocketce/label/1.9", "pytorch-base", "python", "torch"},
        {"https://host/Open-CE/1.11", "torchvision-base", "python", "torchvision"},
    }));
    const ProjectNames names;
    CHECK(names.project_of({.name = name, .channel = channel, .depends = {depends}}) == project);
    const Names candidates = names.conda_names_of(project);
    CHECK(std::count(candidates.begin(), candidates.end(), name) == (project.empty() ? 0 : 1));
}

TEST_CASE("the package that holds the files comes first", "[conda]") {
    const ProjectNames names;
    CHECK(names.conda_names_of("torch") == Names{"pytorch", "torch", "pytorch-base"});
    CHECK(names.conda_names_of("matplotlib") == Names{"matplotlib-base", "matplotlib"});
    CHECK(names.conda_names_of("graphviz") == Names{"python-graphviz"});
    CHECK(names.conda_names_of("typing-extensions") ==
          Names{"typing_extensions", "typing-extensions", "typing.extensions"});
    CHECK(names.listed_project("pytorch") == "torch");
    CHECK(names.listed_project("numpy").empty());
}

TEST_CASE("a project has a bounded number of spellings", "[conda]") {
    const ProjectNames names;
    CHECK(names.conda_names_of("a-b-c-d").size() == 27);
    CHECK(names.conda_names_of("a-b-c-d-e-f-g-h-i").size() == 45);
    CHECK(names.conda_names_of(join(Names(100, "a"), "-")).size() == 3);
}

TEST_CASE("the user's names override the table", "[conda]") {
    const ProjectNames names(
        {{"pytorch", {}}, {"lab-torch", {"torch", "lab"}}, {"torch", {"other"}}});
    CHECK(names.project_of({.name = "pytorch", .depends = {"python"}}).empty());
    CHECK(names.project_of({.name = "lab-torch"}) == "torch");
    CHECK(names.conda_names_of("torch") == Names{"lab-torch", "pytorch-base"});
    CHECK(names.conda_names_of("lab") == Names{"lab-torch", "lab"});
}

TEST_CASE("a conda package may be several projects", "[conda]") {
    const ProjectNames names;
    CHECK(names.projects_of({.name = "py-opencv"}) ==
          Names{"opencv-python", "opencv-python-headless"});
    CHECK(names.conda_names_of("opencv-python-headless").front() == "py-opencv");
    CHECK(names.listed_project("py-opencv") == "opencv-python");
}

TEST_CASE("the table of names is well-formed", "[conda]") {
    std::set<std::string_view> seen;
    for (const auto line : split(embedded::project_names(), '\n')) {
        CAPTURE(line);
        if (line.starts_with('[')) {
            REQUIRE(line.ends_with(']'));
            seen.clear();
        } else if (!line.empty() && !line.starts_with('#')) {
            const auto words = split_words(line);
            REQUIRE(words.size() >= 2);
            for (std::size_t i = 1; i < words.size(); ++i) {
                const auto project = words[i].substr(words[i].starts_with('~') ? 1 : 0);
                REQUIRE(pypi::normalize_name(project) == project);
            }
            REQUIRE(seen.insert(words[0]).second);
        }
    }
}

} // namespace lockstep::conda
