// Targets for what a source package's files say of it.

#include "project/lock/folder_metadata.hpp"
#include "tests/fuzz/targets.hpp"

namespace lockstep::fuzz {
namespace {

void require_sound(const StaticMetadata& found) {
    if (!found.metadata) {
        return;
    }
    require(found.metadata->name == found.name, "static metadata has the project's name");
    for (const pypi::Requirement& requirement : found.metadata->requires_dist) {
        require(requirement.url.find("${") == std::string::npos, "no address names a variable");
    }
}

void project_table(std::string_view input) {
    require_sound(read_project_table(input, "pyproject.toml"));
}

void pkg_info(std::string_view input) {
    require_sound(read_pkg_info(input));
}

} // namespace

std::vector<Target> source_metadata_targets() {
    return {{"project-table",
             project_table,
             {"[project]\nname = 'A_b'\nversion = '1.0'\nrequires-python = '>=3.9'\n"
              "dependencies = ['c>=1', 'd @ https://host/d.zip']\n"
              "[project.optional-dependencies]\nx = [\"e; os_name == 'nt'\"]\n",
              "[project]\nname = 'a'\ndynamic = ['version', 'dependencies']\n",
              "[tool.poetry]\nname = 'a'\n"}},
            {"pkg-info",
             pkg_info,
             {"Metadata-Version: 2.2\nName: a\nVersion: 1\nDynamic: summary\n"
              "Requires-Dist: b @ https://host/${TOKEN}/b.zip\n"}}};
}

} // namespace lockstep::fuzz
