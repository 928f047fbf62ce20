#include "tests/support/memory_sources.hpp"

#include "packages/pypi/wheel_name.hpp"

#include <fmt/format.h>

namespace lockstep::testing {

void MemorySources::add_wheel(const std::string& name, const std::string& version,
                              const std::vector<std::string>& requirements) {
    add_file({.filename = fmt::format("{}-{}-py3-none-any.whl", name, version)}, requirements);
}

void MemorySources::add_sdist(const std::string& name, const std::string& version,
                              const std::vector<std::string>& requirements) {
    add_wheel(name, version, requirements);
    std::string& filename = files_[name].back().filename;
    auto entry = metadata_.extract(filename);
    entry.key() = filename = fmt::format("{}-{}.tar.gz", name, version);
    metadata_.insert(std::move(entry));
}

void MemorySources::add_file(pypi::IndexFile file, const std::vector<std::string>& requirements) {
    const auto wheel = pypi::WheelName::parse(file.filename);
    pypi::Metadata& metadata = metadata_[file.filename] = {
        .name = wheel.name,
        .version = wheel.version,
        .requires_python = pypi::SpecifierSet::parse(file.requires_python)};
    files_[wheel.name].push_back(std::move(file));
    for (const std::string& requirement : requirements) {
        metadata.requires_dist.push_back(pypi::Requirement::parse(requirement));
    }
}

conda::Record& MemorySources::add_conda(const std::string& name, const std::string& version,
                                        std::vector<std::string> depends,
                                        std::vector<std::string> constrains) {
    records_[name].push_back({.name = name,
                              .version = conda::Version::parse(version),
                              .build = "0",
                              .channel = "conda-forge",
                              .subdir = "noarch",
                              .filename = fmt::format("{}-{}-0.conda", name, version),
                              .depends = std::move(depends),
                              .constrains = std::move(constrains)});
    return records_[name].back();
}

const pypi::Metadata& MemorySources::metadata(const pypi::IndexFile& wheel) {
    ++metadata_reads;
    return metadata_.at(wheel.filename);
}

std::span<const conda::Record> MemorySources::records(const std::string& subdir,
                                                      const std::string& name) {
    return subdir == "noarch" ? records_[name] : std::span<const conda::Record>();
}

} // namespace lockstep::testing
