#pragma once

#include "packages/sources.hpp"

#include <functional>
#include <map>

namespace lockstep::testing {

/// One index and one channel held in memory, which answer to any source name.
class MemorySources : public Sources, private WheelIndex, private CondaChannel {
public:
    /// Adds a `py3-none-any` wheel.
    void add_wheel(const std::string& name, const std::string& version,
                   const std::vector<std::string>& requirements);
    /// Adds an sdist, whose metadata the index gives.
    void add_sdist(const std::string& name, const std::string& version,
                   const std::vector<std::string>& requirements);
    /// Adds a wheel with any tags, date and yank.
    void add_file(pypi::IndexFile file, const std::vector<std::string>& requirements);
    /// Adds a `noarch` build, whose record may be changed until the next one is added.
    conda::Record& add_conda(const std::string& name, const std::string& version,
                             std::vector<std::string> depends,
                             std::vector<std::string> constrains = {});

    /// Decides what the resolver may load ahead of need.
    std::function<bool(const pypi::IndexFile&)> is_cheap = [](const pypi::IndexFile&) {
        return true;
    };
    std::size_t metadata_reads = 0;

    WheelIndex& index(const std::string& /*source*/) override { return *this; }
    CondaChannel& channel(const std::string& /*source*/) override { return *this; }
    WheelIndex& direct(const std::string& /*url*/) override { return *this; }
    std::string source_of(const std::string& /*url*/) override {
        return std::string(direct_source);
    }

private:
    void prefetch_files(const std::string& /*project*/) override {}
    std::span<const pypi::IndexFile> files(const std::string& project) override {
        return files_[project];
    }
    bool has_cheap_metadata(const pypi::IndexFile& wheel) override { return is_cheap(wheel); }
    void prefetch_metadata(const pypi::IndexFile& /*wheel*/) override {}
    const pypi::Metadata& metadata(const pypi::IndexFile& wheel) override;
    void prefetch_identity(const pypi::IndexFile& /*file*/) override {}
    FileIdentity identity(const pypi::IndexFile& file) override {
        return {Sha256::of(file.filename), 1};
    }

    void prefetch_records(const std::string& /*subdir*/, const std::string& /*name*/) override {}
    std::span<const conda::Record> records(const std::string& subdir,
                                           const std::string& name) override;
    std::vector<std::string> names(const std::string& /*subdir*/) override { return {}; }
    FileIdentity identity(const conda::Record& record) override {
        return {Sha256::of(record.filename), 1};
    }

    std::map<std::string, std::vector<pypi::IndexFile>> files_;
    std::map<std::string, pypi::Metadata> metadata_;
    std::map<std::string, std::vector<conda::Record>> records_;
};

} // namespace lockstep::testing
